/* Writing reports with no malloc and no stdio stream. */
#pragma once

#include "base/compiler.h"

/* Set `fd` and zero the rest. */
typedef struct Text {
    int fd;    /* TEXT_IN_MEMORY: what does not fit in the buffer is lost */
    int error; /* the first failure to write; nothing is written after it */
    size_t length;
    char buffer[16 << 10]; /* always a string */
} Text;

enum {
    TEXT_IN_MEMORY = -1,
    TEXT_LONGEST_STRING = 1024
};

void text_put(Text *text, const char *string);

/* For numbers and goro's own words, up to 127 bytes. */
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2);

/* For anybody else's words. Quotes, backslashes and all but printable UTF-8 get C's escapes, and
 * "..." stands for the bytes after the first TEXT_LONGEST_STRING. */
void text_escape(Text *text, const char *string);
void text_quote(Text *text, const char *string);

/* Such as 12ms, 3.4s or 2h05m. */
void text_duration(Text *text, int64_t duration);

/* Returns `error`. */
int text_flush(Text *text);
