/* Reading /proc and /sys, with no malloc and none of the program's descriptors. */
#pragma once

#include "base/compiler.h"

/* Reads the start of a file as a string. Returns its length, or a negative errno. It is safe in a
 * signal handler. Another thread does the reading, so /proc/thread-self is not the caller. */
int kernel_file_read(const char *path, char *text, size_t size);
