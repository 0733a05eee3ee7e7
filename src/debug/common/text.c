#include "debug/common/text.h"

#include "base/time.h"
#include "base/utf8.h"
#include "os/output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int text_flush(Text *text)
{
    if (!text->error)
        text->error = os_write_all(text->fd, text->buffer, text->length);
    text->length = 0;
    return text->error;
}

/* Takes a piece that is much shorter than the buffer. */
static void append(Text *text, const char *bytes, size_t size)
{
    if (text->length + size >= sizeof text->buffer) {
        if (text->fd == TEXT_IN_MEMORY)
            return;
        (void)text_flush(text);
    }
    memcpy(text->buffer + text->length, bytes, size);
    text->length += size;
    text->buffer[text->length] = '\0';
}

void text_put(Text *text, const char *string)
{
    append(text, string, strlen(string));
}

void text_format(Text *text, const char *format, ...)
{
    char piece[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    text_put(text, piece);
}

void text_escape(Text *text, const char *string)
{
    const char *next = string;
    while (*next && next - string < TEXT_LONGEST_STRING) {
        size_t length = utf8_printable_length(next);
        if (*next == '"' || *next == '\\')
            text_format(text, "\\%c", *next);
        else if (*next == '\n')
            text_put(text, "\\n");
        else if (length == 0)
            text_format(text, "\\x%02x", (unsigned char)*next);
        else
            append(text, next, length);
        next += length ? length : 1;
    }
    if (*next)
        text_put(text, "...");
}

void text_quote(Text *text, const char *string)
{
    text_put(text, "\"");
    text_escape(text, string);
    text_put(text, "\"");
}

void text_duration(Text *text, int64_t duration)
{
    int64_t seconds = duration / SECOND;
    int64_t minutes = seconds / 60;
    if (seconds == 0)
        text_format(text, "%" PRId64 "ms", duration / MILLISECOND);
    else if (minutes == 0)
        text_format(text, "%" PRId64 ".%" PRId64 "s", seconds, duration % SECOND / (SECOND / 10));
    else if (minutes < 60)
        text_format(text, "%" PRId64 "m%02" PRId64 "s", minutes, seconds % 60);
    else
        text_format(text, "%" PRId64 "h%02" PRId64 "m", minutes / 60, minutes % 60);
}
