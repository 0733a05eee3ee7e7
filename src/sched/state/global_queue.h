/* The work of one class that no P holds. It is of two kinds: goroutines, which any thread can run,
 * and threads that sleep with their goroutine and need only a P. They are served in the order of
 * arrival, but listed apart, so that a thread can be found at once when there is no spare one.
 * All under sched.lock. */
#pragma once

#include "sched/state/machine.h"

typedef struct GlobalQueue {
    GoroutineList goroutines;
    size_t goroutines_taken; /* ever; a thread is first once this reaches its ticket */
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
    *(queue->first_thread ? &queue->last_thread->next : &queue->first_thread) = m;
    queue->last_thread = m;
    queue->threads++;
}

static inline void global_push_thread_first(GlobalQueue *queue, Machine *m)
{
    m->ticket = 0;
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
