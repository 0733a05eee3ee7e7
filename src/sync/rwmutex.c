/* The reader-writer lock. Writers take turns through a mutex. The one whose turn it is sets WRITER,
 * which holds back new readers, and waits for those inside to leave. When it unlocks, it admits
 * every reader that queued meanwhile before the next writer can set WRITER again. So the two sides
 * alternate, and neither starves.
 *
 * Clearing WRITER is the last that an unlock does to the memory, since a reader may then get in and
 * free it. So the mutex is released first, and the next writer may have to spin for a moment. */
#include "core/sanitizer/sanitizer.h"
#include "sync/mutex.h"

enum {
    WRITER = 1 << 0,
    READERS_QUEUED = 1 << 1, /* only with WRITER; changes under the lock */
    ONE_READER = 1 << 2      /* the rest of the word counts the readers inside */
};

typedef struct __attribute__((may_alias)) RwMutex {
    Mutex turn; /* first, so that a dump shows the same address for every waiter */
    _Atomic uint64_t state;
    Lock lock;
    Goroutine *writer; /* waiting for the readers to leave; under the lock */
    WaitQueue readers;
} RwMutex;
_Static_assert(sizeof(RwMutex) <= sizeof(goro_rwmutex), "the public size is frozen");

/* Every change of the state both acquires and releases; each is the partner of the next. */
ALWAYS_INLINE bool change(RwMutex *rw, uint64_t from, uint64_t to)
{
    return atomic_compare_exchange_strong_explicit(&rw->state, &from, to, memory_order_acq_rel,
                                                   memory_order_relaxed);
}

ALWAYS_INLINE bool try_read(RwMutex *rw)
{
    for (;;) {
        uint64_t state = LOAD_RELAXED(&rw->state);
        if (state & WRITER)
            return false;
        if (change(rw, state, state + ONE_READER))
            return true;
    }
}

static NOINLINE void wait_to_read(RwMutex *rw)
{
    Goroutine *self = runtime_enter();
    lock_acquire(&rw->lock, RANK_OBJECT);
    uint64_t state;
    do
        state = LOAD_RELAXED(&rw->state);
    while (!change(rw, state, (state & WRITER) ? state | READERS_QUEUED : state + ONE_READER));
    if (state & WRITER) {
        Waiter waiter;
        wait_begin(self, WAIT_RWMUTEX_READ, (uintptr_t)rw, 0);
        wait_queue_append(&rw->readers, &waiter, self);
        lock_release(&rw->lock, RANK_OBJECT);
        wait_park(self, NEVER);
    } else {
        lock_release(&rw->lock, RANK_OBJECT);
    }
    runtime_leave(self);
}

void goro_rwmutex_rlock(goro_rwmutex *rwmutex)
{
    runtime_poll();
    if (UNLIKELY(!try_read((RwMutex *)rwmutex)))
        wait_to_read((RwMutex *)rwmutex);
    edge_acquire(rwmutex);
}

bool goro_rwmutex_tryrlock(goro_rwmutex *rwmutex)
{
    runtime_poll();
    bool locked = try_read((RwMutex *)rwmutex);
    if (locked)
        edge_acquire(rwmutex);
    return locked;
}

static NOINLINE void admit_writer(Goroutine *self, RwMutex *rw)
{
    lock_acquire(&rw->lock, RANK_OBJECT);
    Goroutine *writer = rw->writer;
    rw->writer = NULL;
    REQUIRE(writer && wait_claim(writer));
    lock_release(&rw->lock, RANK_OBJECT);
    wake(self, writer);
}

void goro_rwmutex_runlock(goro_rwmutex *rwmutex)
{
    RwMutex *rw = (RwMutex *)rwmutex;
    Goroutine *self = runtime_enter();
    edge_release(&rw->readers);
    /* Ordered as in change. */
    uint64_t before = atomic_fetch_sub_explicit(&rw->state, ONE_READER, memory_order_acq_rel);
    if (UNLIKELY(before < ONE_READER))
        fatal("runlock of an rwmutex that is not locked for reading");
    if (UNLIKELY(before & WRITER) && before / ONE_READER == 1)
        admit_writer(self, rw);
    runtime_leave(self);
}

/* The previous writer is inside the runtime, a few instructions from clearing WRITER. */
static void await_previous_writer(const RwMutex *rw)
{
    unsigned round = 0;
    while (LOAD_RELAXED(&rw->state) & WRITER)
        back_off(&round);
}

static NOINLINE void wait_to_write(Goroutine *self, RwMutex *rw)
{
    await_previous_writer(rw);
    lock_acquire(&rw->lock, RANK_OBJECT);
    /* Ordered as in change. */
    if (atomic_fetch_add_explicit(&rw->state, WRITER, memory_order_acq_rel) == 0) {
        lock_release(&rw->lock, RANK_OBJECT);
        return;
    }
    wait_begin(self, WAIT_RWMUTEX_WRITE, (uintptr_t)rw, 0);
    rw->writer = self;
    lock_release(&rw->lock, RANK_OBJECT);
    wait_park(self, NEVER);
}

/* A writer follows the writers and the readers before it; a reader only the writers. */
ALWAYS_INLINE void acquire_edges_to_write(const RwMutex *rw)
{
    if (is_sanitized()) {
        sanitizer_acquire(NULL, rw);
        sanitizer_acquire(NULL, &rw->readers);
    }
}

void goro_rwmutex_lock(goro_rwmutex *rwmutex)
{
    RwMutex *rw = (RwMutex *)rwmutex;
    Goroutine *self = runtime_enter();
    mutex_acquire(self, &rw->turn, WAIT_RWMUTEX_WRITE);
    if (UNLIKELY(!change(rw, 0, WRITER)))
        wait_to_write(self, rw);
    acquire_edges_to_write(rw);
    runtime_leave(self);
}

bool goro_rwmutex_trylock(goro_rwmutex *rwmutex)
{
    RwMutex *rw = (RwMutex *)rwmutex;
    Goroutine *self = runtime_enter();
    bool locked = LOAD_RELAXED(&rw->state) == 0 && mutex_try_acquire(&rw->turn);
    if (locked && !change(rw, 0, WRITER)) {
        locked = false;
        Goroutine *next_writer = mutex_release(&rw->turn);
        if (next_writer)
            wake(self, next_writer);
    }
    if (locked)
        acquire_edges_to_write(rw);
    runtime_leave(self);
    return locked;
}

/* The queued readers keep the memory alive until they are woken. */
static NOINLINE void admit_readers(Goroutine *self, RwMutex *rw)
{
    GoroutineList woken = {0};
    lock_acquire(&rw->lock, RANK_OBJECT);
    wait_queue_claim_all(&rw->readers, &woken);
    REQUIRE(change(rw, WRITER | READERS_QUEUED, woken.length * ONE_READER));
    lock_release(&rw->lock, RANK_OBJECT);
    wake_list(self, &woken);
}

void goro_rwmutex_unlock(goro_rwmutex *rwmutex)
{
    RwMutex *rw = (RwMutex *)rwmutex;
    Goroutine *self = runtime_enter();
    if (UNLIKELY((LOAD_RELAXED(&rw->state) | READERS_QUEUED) != (WRITER | READERS_QUEUED)))
        fatal("unlock of an rwmutex that is not locked for writing");
    edge_release(rw);
    Goroutine *next_writer = mutex_release(&rw->turn);
    if (UNLIKELY(!change(rw, WRITER, 0)))
        admit_readers(self, rw);
    if (next_writer)
        wake(self, next_writer);
    runtime_leave(self);
}
