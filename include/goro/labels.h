/* Labels: keys and values that dumps and profiles show with a goroutine. A goroutine starts with
 * the labels that its creator, a goroutine or a plain thread, had at that moment. */
#ifndef GORO_LABELS_H
#define GORO_LABELS_H

#include <goro/common.h>

/* The most bytes that one goroutine's keys and values can take, with their terminators. */
#define GORO_LABELS_MAX 1024

/* Gives the caller's label `key` this value, or removes the label if value is NULL. Both strings
 * are copied. Returns 0, -EINVAL if key is NULL or empty, -E2BIG beyond GORO_LABELS_MAX, or
 * -ENOMEM; after an error the labels are as they were. */
GORO_API int goro_label_set(const char *key, const char *value);

/* The value of the caller's label `key`, or NULL. It lasts until the caller ends or next calls
 * goro_label_set. */
GORO_API const char *goro_label_get(const char *key);

#endif
