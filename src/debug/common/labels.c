#include "debug/common/label_text.h"
#include "sched/run/gate.h"
#include "sync/heap.h"

#include <goro/labels.h>

#include <string.h>

/* The bytes of a set's text that a key's pair takes up; none, at its place, if it is absent. */
typedef struct Span {
    size_t start;
    size_t end;
} Span;

static Span find(const Labels *labels, const char *key)
{
    size_t start = 0;
    for (size_t i = 0; labels && i < labels->count; i++) {
        const char *pair = labels->text + start;
        size_t end = (size_t)(label_text_next(label_text_next(pair)) - labels->text);
        int order = strcmp(pair, key);
        if (order >= 0)
            return (Span){start, order == 0 ? end : start};
        start = end;
    }
    return (Span){start, start};
}

/* Makes a set like `old`, with `pair` replaced. An empty set is NULL. */
static int splice(const Labels *old, Span pair, const char *key, const char *value, Labels **made)
{
    size_t tail_size = label_text_size(old) - pair.end;
    size_t key_size = value ? strnlen(key, GORO_LABELS_MAX) + 1 : 0;
    size_t value_size = value ? strnlen(value, GORO_LABELS_MAX) + 1 : 0;
    size_t size = pair.start + key_size + value_size + tail_size;
    if (size > GORO_LABELS_MAX)
        return -E2BIG;
    *made = NULL;
    if (size == 0)
        return 0;
    Labels *labels = heap_allocate(sizeof *labels + size);
    if (!labels)
        return -ENOMEM;
    atomic_init(&labels->references, 1);
    labels->count = (old ? old->count : 0) + (value != NULL) - (pair.end != pair.start);
    if (old) {
        memcpy(labels->text, old->text, pair.start);
        memcpy(labels->text + size - tail_size, old->text + pair.end, tail_size);
    }
    if (value) {
        memcpy(labels->text + pair.start, key, key_size);
        memcpy(labels->text + pair.start + key_size, value, value_size);
    }
    *made = labels;
    return 0;
}

int goro_label_set(const char *key, const char *value)
{
    runtime_poll();
    if (!key || !*key)
        return -EINVAL;
    Labels *old = goroutine_current()->labels;
    Span pair = find(old, key);
    if (!value && pair.start == pair.end)
        return 0;
    Labels *labels;
    int error = splice(old, pair, key, value, &labels);
    if (error)
        return error;

    /* Inside the runtime, so that no dump is reading the old set when it is freed. */
    Goroutine *self = runtime_enter();
    self->labels = labels;
    runtime_leave(self);
    int saved_errno = errno;
    labels_unref(old);
    errno = saved_errno;
    return 0;
}

const char *goro_label_get(const char *key)
{
    runtime_poll();
    if (!key)
        return NULL;
    const Labels *labels = goroutine_current()->labels;
    Span pair = find(labels, key);
    return pair.start == pair.end ? NULL : label_text_next(labels->text + pair.start);
}
