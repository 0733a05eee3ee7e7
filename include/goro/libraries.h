/* Waiting inside a callback from another library. */
#ifndef GORO_LIBRARIES_H
#define GORO_LIBRARIES_H

#include <goro/common.h>

/* A goroutine that waits inside a callback from a shared library keeps its thread, if the library
 * may have per-thread state. This declares that the library uses none across its callbacks, so
 * such waits need no thread. A lock that the library holds still keeps the thread.
 *
 * library is a file's name up to any of its dots, such as "libssl" or "libssl.so.3". It need not
 * be loaded yet. Returns 0, -EINVAL if the name is NULL, empty, too long or has a slash, or
 * -ENOMEM. */
GORO_API int goro_declare_movable(const char *library);

#endif
