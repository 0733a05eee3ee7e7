/* Goroutine-local storage: a short array that only its goroutine touches. Keys need no registry,
 * and so have no limit and no set-up.
 *
 * A collector may read the array while its owner is stopped at any instruction. So every value is
 * within `length` of a listed array at all times, if sometimes twice. */
#include "sync/local.h"

#include "sched/api/holder.h"
#include "sched/run/gate.h"
#include "sched/state/quiet.h"
#include "sync/heap.h"

#include <goro/collect.h>

enum {
    FIRST_CAPACITY = 4
};

typedef struct LocalEntry {
    const goro_local *key;
    void *value; /* never NULL */
} LocalEntry;

typedef struct Locals {
    Holder holder;
    uint64_t owner_id;
    _Atomic size_t length; /* stored with release, which pairs with length_of in a collector */
    size_t capacity;
    LocalEntry entries[]; /* oldest first */
} Locals;

static size_t length_of(const Locals *locals)
{
    return locals ? LOAD_ACQUIRE(&locals->length) : 0;
}

static LocalEntry *find(Locals *locals, const goro_local *key)
{
    for (size_t i = 0, length = length_of(locals); i < length; i++) {
        if (locals->entries[i].key == key)
            return &locals->entries[i];
    }
    return NULL;
}

static void list_values(Holder *holder, const RootVisit *visit)
{
    Locals *locals = CONTAINER_OF(holder, Locals, holder);
    for (size_t i = 0, length = length_of(locals); i < length; i++)
        root_report(visit, locals->owner_id, GORO_ROOT_LOCAL, &locals->entries[i].value,
                    sizeof(void *));
}

static void discard(Locals *locals)
{
    holder_remove(&locals->holder);
    heap_free(locals);
}

/* Inside the runtime, so that no stop shows a value under its neighbour's key. */
static void erase(Locals *locals, LocalEntry *entry)
{
    Goroutine *self = runtime_enter_unseen();
    size_t length = length_of(locals) - 1;
    for (; entry < locals->entries + length; entry++)
        entry[0] = entry[1];
    STORE_RELEASE(&locals->length, length);
    runtime_leave_unseen(self);
}

/* Not by realloc, which would free the array while it is listed. */
static int grow(Goroutine *self)
{
    Locals *old = self->locals;
    size_t length = length_of(old);
    size_t capacity = old ? 2 * length : FIRST_CAPACITY;
    Locals *locals = heap_allocate(sizeof *locals + capacity * sizeof(LocalEntry));
    if (!locals)
        return -ENOMEM;
    *locals = (Locals){.owner_id = self->id, .capacity = capacity};
    holder_add(&locals->holder, list_values);
    self->locals = locals;
    if (!old)
        return 0;
    runtime_enter_unseen();
    for (size_t i = 0; i < length; i++)
        locals->entries[i] = old->entries[i];
    STORE_RELEASE(&locals->length, length);
    STORE_RELEASE(&old->length, 0);
    runtime_leave_unseen(self);
    discard(old);
    return 0;
}

static int append(Goroutine *self, LocalEntry entry)
{
    size_t length = length_of(self->locals);
    if ((!self->locals || length == self->locals->capacity) && grow(self) != 0)
        return -ENOMEM;
    self->locals->entries[length] = entry;
    STORE_RELEASE(&self->locals->length, length + 1);
    keep_in_sight(entry.value);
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
    for (size_t length; (length = length_of(self->locals)) > 0;) {
        LocalEntry entry = self->locals->entries[length - 1];
        STORE_RELEASE(&self->locals->length, length - 1);
        if (entry.key->destructor)
            entry.key->destructor(entry.value);
        if (self->cancel)
            fatal("a destructor of local storage returned inside a scope");
    }
    discard(self->locals);
    self->locals = NULL;
}

typedef struct LocalsVisit {
    const goro_local *key;
    goro_local_visitor visit;
    void *arg;
} LocalsVisit;

static void visit_value(Holder *holder, void *arg)
{
    const LocalsVisit *visit = arg;
    if (holder->lister != list_values)
        return;
    Locals *locals = CONTAINER_OF(holder, Locals, holder);
    LocalEntry *entry = find(locals, visit->key);
    if (entry)
        visit->visit(locals->owner_id, &entry->value, visit->arg);
}

int goro_visit_locals(const goro_local *key, goro_local_visitor visit, void *arg)
{
    if (!key || !visit)
        return -EINVAL;
    if (!world_is_stopped_by(goroutine_current()->m))
        return -EPERM;
    holders_for_each(visit_value, &(LocalsVisit){key, visit, arg});
    return 0;
}
