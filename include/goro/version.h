/* The version of the headers and of the library. */
#ifndef GORO_VERSION_H
#define GORO_VERSION_H

#include <goro/common.h>

/* The version of these headers. */
#define GORO_VERSION_MAJOR 0
#define GORO_VERSION_MINOR 2
#define GORO_VERSION_PATCH 0

/* The version of the library that the program runs with, as "MAJOR.MINOR.PATCH". A shared library
 * may be newer than the headers were. It does not start the runtime. */
GORO_API const char *goro_version(void);

#endif
