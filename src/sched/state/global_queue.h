/* The work of one class that no P holds. It is of two kinds: goroutines, which any thread can run,
 * and threads that sleep with their goroutine and need only a P. They are served in the order of
 * arrival, but listed apart, so that a thread can be found at once when there is no spare one.
 * All under sched.lock. */
#pragma once

#include "sched/policy/tuning.h"
#include "sched/state/machine.h"

typedef struct GlobalQueue {
    GoroutineList goroutines;
    size_t goroutines_taken; /* in all; a thread is first once this reaches its ticket */
    Machine *first_thread;
    Machine *last_thread;
    unsigned threads;
} GlobalQueue;

static inline bool global_thread_is_first(const GlobalQueue *queue)
{
    return queue->first_thread &&
           (!queue->goroutines.head || queue->first_thread->ticket <= queue->goroutines_taken);
}

static inline Goroutine *global_pop_goroutine(GlobalQueue *queue)
{
    Goroutine *g = goroutine_list_pop(&queue->goroutines);
    queue->goroutines_taken += g != NULL;
    return g;
}

static inline void global_push_thread(GlobalQueue *queue, Machine *m)
{
    m->ticket = queue->goroutines_taken + queue->goroutines.length;
    m->next = NULL;
    m->overtaken = false;
    *(queue->first_thread ? &queue->last_thread->next : &queue->first_thread) = m;
    queue->last_thread = m;
    queue->threads++;
}

static inline void global_push_thread_first(GlobalQueue *queue, Machine *m)
{
    m->ticket = 0;
    m->overtaken = true;
    m->next = queue->first_thread;
    if (!m->next)
        queue->last_thread = m;
    queue->first_thread = m;
    queue->threads++;
}

static inline Machine *global_pop_thread(GlobalQueue *queue)
{
    Machine *m = queue->first_thread;
    if (m) {
        queue->first_thread = m->next;
        queue->threads--;
    }
    return m;
}

/* The same, but one of the first few may overtake, if it last ran on this core. */
static inline Machine *global_pop_thread_near(GlobalQueue *queue, int core)
{
    Machine *before = queue->first_thread;
    if (!before || before->core == core || before->overtaken)
        return global_pop_thread(queue);
    for (unsigned i = 1; i < NEIGHBOUR_SEARCH && before->next; i++, before = before->next) {
        Machine *m = before->next;
        if (m->core != core)
            continue;
        queue->first_thread->overtaken = true;
        before->next = m->next;
        if (queue->last_thread == m)
            queue->last_thread = before;
        queue->threads--;
        return m;
    }
    return global_pop_thread(queue);
}
