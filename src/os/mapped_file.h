/* Files that goro reads by mapping them. They are opened in kernel_table while that is running. All
 * is safe in a signal handler. */
#pragma once

#include "base/compiler.h"

struct stat;

typedef struct FileView {
    const char *bytes;
    void *pages; /* with `mapped_size`, for os_unmap; it outlasts the file's closing */
    size_t mapped_size;
} FileView;

/* Returns a handle, which is no descriptor, or a negative errno. */
int os_mapped_file_open(const char *path);
void os_mapped_file_close(int file);

int os_mapped_file_status(int file, struct stat *status);
int os_mapped_file_view(int file, int64_t offset, size_t size, FileView *view);
