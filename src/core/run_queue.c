#include "core/run_queue.h"
#include "base/jitter.h"

bool ring_push_front(Ring *ring, Goroutine *g)
{
    /* Acquire, here and on failure: pairs with a thief's CAS, as in ring_push. */
    uint64_t head = LOAD_ACQUIRE(&ring->head);
    for (;;) {
        uint32_t index = head_index(head) - 1;
        if (LOAD_RELAXED(&ring->tail) - index > RUN_QUEUE_SIZE)
            return false;
        STORE_RELAXED(&ring->slots[index % RUN_QUEUE_SIZE], g);
        uint64_t moved = (uint64_t)index << 32 | (uint32_t)(head + 1);
        /* Release: pairs with the load of head in ring_grab. */
        if (atomic_compare_exchange_weak_explicit(&ring->head, &head, moved, memory_order_acq_rel,
                                                  memory_order_acquire))
            return true;
    }
}

uint32_t ring_grab(Ring *ring, Goroutine *batch[RUN_QUEUE_SIZE / 2])
{
    for (;;) {
        /* Acquire: pairs with the CAS in ring_push_front and the store in ring_push. */
        uint64_t head = LOAD_ACQUIRE(&ring->head);
        int32_t length = (int32_t)(LOAD_ACQUIRE(&ring->tail) - head_index(head));
        if (length <= 0)
            return 0;
        if (length > (int32_t)RUN_QUEUE_SIZE)
            continue; /* the head has moved on */
        uint32_t count = (uint32_t)(length - length / 2);
        for (uint32_t i = 0; i < count; i++)
            batch[i] = LOAD_RELAXED(&ring->slots[(head_index(head) + i) % RUN_QUEUE_SIZE]);
        jitter();
        /* Release: pairs with the owner's load of head before it reuses a slot. */
        if (atomic_compare_exchange_strong_explicit(&ring->head, &head, head + count * HEAD_STEP,
                                                    memory_order_release, memory_order_relaxed))
            return count;
    }
}

void ring_grab_into(Ring *ring, GoroutineList *list)
{
    Goroutine *batch[RUN_QUEUE_SIZE / 2];
    uint32_t count = ring_grab(ring, batch);
    for (uint32_t i = 0; i < count; i++)
        goroutine_list_push(list, batch[i]);
}

Goroutine *run_queue_steal_next(RunQueue *queue)
{
    Goroutine *g = LOAD_RELAXED(&queue->next);
    jitter();
    /* Acquire: pairs with the stores in run_queue_set_next. */
    if (g && atomic_compare_exchange_strong_explicit(&queue->next, &g, NULL, memory_order_acquire,
                                                     memory_order_relaxed))
        return g;
    return NULL;
}
