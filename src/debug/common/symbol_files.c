/* How libbacktrace opens and maps a module's file. It has no hook for that, but keeps these four
 * functions in archive members of their own, which goro's take the place of. So symbol tables are
 * read with none of the program's descriptors, also when it has run out of them. */
#include "os/mapped_file.h"
#include "os/memory.h"

#ifdef GORO_HAVE_LIBBACKTRACE

#include <backtrace.h>
#include <errno.h>

/* As in its internal.h. */
struct backtrace_view {
    const void *data;
    void *base;
    size_t len;
};

#define REPLACEMENT __attribute__((used, visibility("hidden")))

int backtrace_open(const char *path, backtrace_error_callback fail, void *data, int *is_absent);
int backtrace_close(int file, backtrace_error_callback fail, void *data);
int backtrace_get_view(struct backtrace_state *state, int file, int64_t offset, uint64_t size,
                       backtrace_error_callback fail, void *data, struct backtrace_view *view);
void backtrace_release_view(struct backtrace_state *state, struct backtrace_view *view,
                            backtrace_error_callback fail, void *data);

REPLACEMENT int backtrace_open(const char *path, backtrace_error_callback fail, void *data,
                               int *is_absent)
{
    int file = os_mapped_file_open(path);
    if (is_absent)
        *is_absent = file == -ENOENT || file == -EACCES;
    if (file < 0 && !(is_absent && *is_absent))
        fail(data, path, -file);
    return file < 0 ? -1 : file;
}

REPLACEMENT int backtrace_close(int file, backtrace_error_callback fail, void *data)
{
    (void)fail;
    (void)data;
    os_mapped_file_close(file);
    return true;
}

REPLACEMENT int backtrace_get_view(struct backtrace_state *state, int file, int64_t offset,
                                   uint64_t size, backtrace_error_callback fail, void *data,
                                   struct backtrace_view *view)
{
    (void)state;
    FileView made;
    int error = os_mapped_file_view(file, offset, size, &made);
    if (error)
        fail(data, "mmap", -error);
    else
        *view = (struct backtrace_view){made.bytes, made.pages, made.mapped_size};
    return !error;
}

REPLACEMENT void backtrace_release_view(struct backtrace_state *state, struct backtrace_view *view,
                                        backtrace_error_callback fail, void *data)
{
    (void)state;
    (void)fail;
    (void)data;
    os_unmap(view->base, view->len);
}

/* It also calls fstat, to check a .gnu_debuglink file. Prelinking makes these local to goro. */
int status_of(int file, struct stat *status) __asm__("fstat");
int status_before_glibc_2_33(int version, int file, struct stat *status) __asm__("__fxstat");

REPLACEMENT int status_of(int file, struct stat *status)
{
    int error = os_mapped_file_status(file, status);
    if (error)
        errno = -error;
    return error ? -1 : 0;
}

REPLACEMENT int status_before_glibc_2_33(int version, int file, struct stat *status)
{
    (void)version;
    return status_of(file, status);
}

#endif
