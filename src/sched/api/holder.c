#include "sched/api/holder.h"

#include "base/fork.h"
#include "sched/run/gate.h"
#include "sched/state/proc.h"
#include "sched/state/quiet.h"

enum {
    HOLDER_LISTS = 64 /* so that Ps seldom share a lock */
};

typedef struct HolderList {
    _Alignas(CACHE_LINE) Lock lock;
    _Atomic uintptr_t first;
} HolderList;

/* The child of a fork may use the channels that it inherits, and free them. */
SURVIVES_FORK static HolderList lists[HOLDER_LISTS];

/* The world's epoch at the last walk; written by the stopper. */
static _Atomic uint32_t walked_in;

static uintptr_t hide(const void *address)
{
    return -(uintptr_t)address;
}

static Holder *holder_at(uintptr_t link)
{
    return (Holder *)-link;
}

/* A thread that vanished under a list's lock may have left its backward links half changed. */
static void mend_lists(void)
{
    for (HolderList *list = lists; list < lists + HOLDER_LISTS; list++) {
        if (!LOAD_RELAXED(&list->lock.held))
            continue;
        list->lock = (Lock){0};
        _Atomic uintptr_t *link = &list->first;
        for (Holder *holder; (holder = holder_at(LOAD_RELAXED(link))); link = &holder->next)
            holder->link = hide(link);
    }
}
IN_FORKED_CHILD(mend_lists);

void holder_add(Holder *holder, HolderLister *lister)
{
    Goroutine *self = runtime_enter_unseen();
    const Proc *p = machine_proc(self->m);
    holder->lister = lister;
    holder->list = p ? (unsigned)p->id % HOLDER_LISTS : HOLDER_LISTS - 1;
    HolderList *list = &lists[holder->list];
    holder->link = hide(&list->first);
    lock_acquire(&list->lock, RANK_LEAF);
    uintptr_t next = LOAD_RELAXED(&list->first);
    STORE_RELAXED(&holder->next, next);
    if (next)
        holder_at(next)->link = hide(&holder->next);
    /* Release: pairs with the loads in holders_for_each. */
    STORE_RELEASE(&list->first, hide(holder));
    lock_release(&list->lock, RANK_LEAF);
    runtime_leave_unseen(self);
}

static void outwait_walk(void)
{
    /* Partner: the fence in holders_for_each. Either the walk misses the holder, or we see it. */
    atomic_thread_fence(memory_order_seq_cst);
    uint32_t walked = LOAD_RELAXED(&walked_in);
    while ((walked & 1) && world_epoch() == walked)
        futex_wait(&world.epoch, walked, NEVER);
}

void holder_remove(Holder *holder)
{
    Goroutine *self = runtime_enter_unseen();
    HolderList *list = &lists[holder->list];
    lock_acquire(&list->lock, RANK_LEAF);
    uintptr_t next = LOAD_RELAXED(&holder->next);
    if (next)
        holder_at(next)->link = holder->link;
    /* Release: as in holder_add. */
    STORE_RELEASE((_Atomic uintptr_t *)-holder->link, next);
    lock_release(&list->lock, RANK_LEAF);
    runtime_leave_unseen(self);
    if (UNLIKELY(self->flags & G_THREAD) && !world_is_stopped_by(self->m))
        outwait_walk();
}

void holders_for_each(void (*fn)(Holder *holder, void *arg), void *arg)
{
    STORE_RELAXED(&walked_in, world_epoch());
    /* Partner: the fence in outwait_walk. */
    atomic_thread_fence(memory_order_seq_cst);
    for (const HolderList *list = lists; list < lists + HOLDER_LISTS; list++) {
        /* Acquire, twice: pairs with the stores in holder_add and holder_remove. */
        for (Holder *holder = holder_at(LOAD_ACQUIRE(&list->first)); holder;
             holder = holder_at(LOAD_ACQUIRE(&holder->next)))
            fn(holder, arg);
    }
}
