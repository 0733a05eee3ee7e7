/* A file that one process fills from start to end. Only one is open at a time, in a private
 * descriptor table. */
#pragma once

#include "base/compiler.h"

typedef struct OutputFile {
    int fd;
    bool regular; /* not a pipe or a device: it can be rewritten */
} OutputFile;

/* Creates or empties it. -EBUSY, with the file untouched, if another process has it open so.
 * It calls pthread_create. */
int os_output_open(OutputFile *file, const char *path);

/* Writes all of it: at `offset` in a regular file, else next. */
int os_output_write(const OutputFile *file, const char *bytes, size_t size, uint64_t offset);

int os_output_truncate(const OutputFile *file, uint64_t size);
int os_output_close(const OutputFile *file);
