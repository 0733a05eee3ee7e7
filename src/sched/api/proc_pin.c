/* Pinning to a P, as Go's procPin.
 *
 * Go does not take the P of a pinned goroutine. goro must: one that refills its cache from malloc
 * may wait for a preempted thread, which needs that P. So what a pin reserves is the P's id. Only
 * the P's holder takes the id, inside the runtime, which needs no locked instruction; in the rare
 * case that a goroutine has lost the P and kept the id, the new holder waits for it. */
#include "core/sanitizer/sanitizer.h"
#include "sched/run/admission.h"
#include "sched/run/gate.h"
#include "sched/state/sched.h"

#include <goro/collect.h>

enum {
    PLAIN_THREADS_ID = GORO_PIN_IDS - 1
};
_Static_assert(PLAIN_THREADS_ID == MAX_PROCS, "every P has an id of its own");

typedef struct Pin {
    _Alignas(CACHE_LINE) _Atomic(Goroutine *) owner; /* NULL: free */
    _Atomic uint64_t owner_id;                       /* written by the owner */
    unsigned depth;                                  /* the owner's */
} Pin;

static Pin pins[GORO_PIN_IDS];

/* The pin that the caller has already, or NULL. It need not be that of its present P. */
static COLD Pin *find_own(const Goroutine *self)
{
    for (int id = 0; sched_proc(id); id++) {
        if (LOAD_RELAXED(&pins[id].owner) == self)
            return &pins[id];
    }
    return LOAD_RELAXED(&pins[PLAIN_THREADS_ID].owner) == self ? &pins[PLAIN_THREADS_ID] : NULL;
}

/* Inside the runtime. Acquire, twice: pairs with the store in goro_proc_unpin. */
ALWAYS_INLINE bool try_take(Pin *pin, Goroutine *self)
{
    Goroutine *nobody = NULL;
    if (UNLIKELY(pin == &pins[PLAIN_THREADS_ID]))
        return atomic_compare_exchange_strong_explicit(&pin->owner, &nobody, self,
                                                       memory_order_acquire, memory_order_relaxed);
    if (UNLIKELY(LOAD_ACQUIRE(&pin->owner)))
        return false;
    STORE_RELAXED(&pin->owner_id, self->id);
    /* Release: pairs with the loads in owner_has_ended. */
    STORE_RELEASE(&pin->owner, self);
    return true;
}

static bool owner_has_ended(const Pin *pin)
{
    const Goroutine *owner = LOAD_ACQUIRE(&pin->owner);
    uint64_t id = LOAD_ACQUIRE(&pin->owner_id);
    if (!owner)
        return false;
    if (owner->flags & G_THREAD ? machine_state(owner->m) != M_DEAD
                                : goroutine_state(owner) != G_DEAD && owner->id == id)
        return false;
    /* Partner: the releases by which it ended. If it unpinned before that, this shows now. */
    atomic_thread_fence(memory_order_acquire);
    return LOAD_ACQUIRE(&pin->owner) == owner && LOAD_RELAXED(&pin->owner_id) == id;
}

/* As a declared blocking call, so that the owner can have our P, and a world stop need not wait for
 * us. */
static COLD void await_release(const Pin *pin)
{
    goro_block_begin();
    for (unsigned round = 0; LOAD_RELAXED(&pin->owner); back_off(&round)) {
        if (owner_has_ended(pin))
            fatal("a goroutine or thread ended between goro_proc_pin and goro_proc_unpin");
    }
    goro_block_end();
}

int goro_proc_pin(void)
{
    admission_pass();
    for (;;) {
        Goroutine *self = runtime_enter();
        Machine *m = self->m;
        const Proc *p = machine_proc(m);
        Pin *pin = UNLIKELY(LOAD_RELAXED(&m->preempt_off)) ? find_own(self) : NULL;
        bool has_it = pin != NULL;
        if (LIKELY(!has_it)) {
            pin = &pins[LIKELY(p) ? p->id : PLAIN_THREADS_ID];
            has_it = try_take(pin, self);
        }
        if (LIKELY(has_it)) {
            pin->depth++;
            ADD_RELAXED(&m->preempt_off, 1);
            m->bound = true;
            edge_acquire(pin);
            runtime_leave(self);
            return (int)(pin - pins);
        }
        runtime_leave(self);
        await_release(pin);
    }
}

void goro_proc_unpin(int id)
{
    Pin *pin = (unsigned)id < GORO_PIN_IDS ? &pins[id] : NULL;
    if (UNLIKELY(!pin || LOAD_RELAXED(&pin->owner) != goroutine_current()))
        fatal("goro_proc_unpin of %d, which goro_proc_pin has not given the caller", id);
    if (--pin->depth == 0) {
        edge_release(pin);
        STORE_RELEASE(&pin->owner, NULL);
    }
    goro_preempt_enable();
}
