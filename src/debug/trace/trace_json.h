/* The trace's file: a JSON array, which is whole after every flush. One thread uses it at a time,
 * and nothing here allocates. */
#pragma once

#include "base/compiler.h"

#include <string.h>

int json_open(const char *path);

/* Each element of the array is written between these two, and is shorter than 1 KiB. */
char *json_element_begin(void);
void json_element_end(const char *end);

/* These write at `at`, and return where they ended. */
char *json_number(char *at, uint64_t number);
char *json_microseconds(char *at, int64_t nanoseconds);
/* With its quotes. The bytes may be anything. */
char *json_string(char *at, const char *bytes, size_t length);

/* Text that is JSON already. */
ALWAYS_INLINE char *json_raw(char *at, const char *text)
{
    return mempcpy(at, text, strlen(text));
}

/* Both return the first error so far. From then on elements are discarded. */
int json_flush(void);
int json_close(void);
