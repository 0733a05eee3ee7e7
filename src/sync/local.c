/* Goroutine-local storage: a short array that only its goroutine touches. Keys need no registry,
 * and so have no limit and no set-up. */
#include "sync/local.h"

#include "sched/run/gate.h"
#include "sync/heap.h"

#include <goro/local.h>

enum {
    FIRST_CAPACITY = 4
};

typedef struct LocalEntry {
    const goro_local *key;
    void *value; /* never NULL */
} LocalEntry;

typedef struct Locals {
    size_t length;
    size_t capacity;
    LocalEntry entries[]; /* oldest first */
} Locals;

static LocalEntry *find(Locals *locals, const goro_local *key)
{
    for (size_t i = 0; locals && i < locals->length; i++) {
        if (locals->entries[i].key == key)
            return &locals->entries[i];
    }
    return NULL;
}

static void erase(Locals *locals, LocalEntry *entry)
{
    const LocalEntry *last = &locals->entries[--locals->length];
    for (; entry < last; entry++)
        entry[0] = entry[1];
}

static int append(Goroutine *self, LocalEntry entry)
{
    Locals *locals = self->locals;
    size_t length = locals ? locals->length : 0;
    if (!locals || length == locals->capacity) {
        size_t capacity = locals ? 2 * length : FIRST_CAPACITY;
        locals = heap_resize(locals, sizeof *locals + capacity * sizeof entry);
        if (!locals)
            return -ENOMEM;
        locals->capacity = capacity;
        self->locals = locals;
    }
    locals->entries[length] = entry;
    locals->length = length + 1;
    return 0;
}

void *goro_local_get(const goro_local *key)
{
    runtime_poll();
    const LocalEntry *entry = find(goroutine_current()->locals, key);
    return entry ? entry->value : NULL;
}

int goro_local_set(const goro_local *key, void *value)
{
    runtime_poll();
    if (!key || (key->reserved[0] | key->reserved[1] | key->reserved[2]))
        return -EINVAL;
    Goroutine *self = goroutine_current();
    LocalEntry *entry = find(self->locals, key);
    if (!entry)
        return value ? append(self, (LocalEntry){key, value}) : 0;
    if (value)
        entry->value = value;
    else
        erase(self->locals, entry);
    return 0;
}

void locals_drop(Goroutine *self)
{
    /* A destructor may set values, and so move the array. */
    while (self->locals->length > 0) {
        LocalEntry entry = self->locals->entries[--self->locals->length];
        if (entry.key->destructor)
            entry.key->destructor(entry.value);
        if (self->cancel)
            fatal("a destructor of local storage returned inside a scope");
    }
    heap_free(self->locals);
    self->locals = NULL;
}
