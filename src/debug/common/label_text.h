/* Reading the text of a set of labels. It is sorted by key, so equal sets have equal bytes. */
#pragma once

#include "core/labels.h"

/* The string after this one. Not strlen, which sanitizers intercept: signal handlers come here. */
static inline const char *label_text_next(const char *string)
{
    const volatile char *next = string;
    while (*next++) {
    }
    return (const char *)next;
}

/* In bytes; 0 for NULL. */
static inline size_t label_text_size(const Labels *labels)
{
    if (!labels)
        return 0;
    const char *end = labels->text;
    for (size_t i = 0; i < 2 * labels->count; i++)
        end = label_text_next(end);
    return (size_t)(end - labels->text);
}
