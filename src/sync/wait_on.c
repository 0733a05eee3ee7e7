/* goro_wait_on and goro_wake. The waiters on the words that share a guard form a digital search
 * tree: each further bit of a word's hash chooses a branch, so the depth is logarithmic with no
 * balancing. A word's oldest waiter is its node, and holds the queue of them all. */
#include "core/cancel.h"
#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"
#include "sync/guard.h"

#include <goro/sync.h>

/* Under the word's guard. */
typedef struct WordWaiter {
    Waiter link;
    const void *word;
    /* Only in a node. */
    WaitQueue queue;
    struct WordWaiter *branches[2];
} WordWaiter;

static WordWaiter *trees[GUARD_COUNT];

/* Where the word's node is, or belongs. */
static WordWaiter **place_of(const void *word)
{
    WordWaiter **place = &trees[guard_index(word)];
    uint64_t path = (uint64_t)hash_bucket((uintptr_t)word, 64) << GUARD_BITS;
    for (; *place && (*place)->word != word; path <<= 1)
        place = &(*place)->branches[path >> 63];
    return place;
}

/* Takes any leaf out from below a node: its path passes that node, so it may stand there. */
static WordWaiter *take_leaf(WordWaiter *node)
{
    WordWaiter **place = NULL;
    for (; node->branches[0] || node->branches[1]; node = *place)
        place = &node->branches[!node->branches[0]];
    if (!place)
        return NULL;
    *place = NULL;
    return node;
}

static void dequeue(WordWaiter **place, WordWaiter *waiter)
{
    WordWaiter *node = *place;
    wait_queue_remove(&node->queue, &waiter->link);
    if (waiter != node)
        return;
    Waiter *next = wait_queue_first(&node->queue);
    WordWaiter *heir = next ? CONTAINER_OF(next, WordWaiter, link) : take_leaf(node);
    *place = heir;
    if (!heir)
        return;
    if (next)
        STORE_RELAXED(&heir->queue.first, next);
    heir->branches[0] = node->branches[0];
    heir->branches[1] = node->branches[1];
}

static bool is_word(const void *word)
{
    return word && (uintptr_t)word % sizeof(uint32_t) == 0;
}

/* Acquire: pairs with the program's store, for a caller that does not look again. */
static bool holds(const void *word, uint32_t expected)
{
    return LOAD_ACQUIRE((const _Atomic uint32_t *)word) == expected;
}

/* A waker stores to the word and then takes the guard, so we see the store or it sees us. */
static int wait_for_wake(Goroutine *self, const void *word, uint32_t expected, int64_t deadline)
{
    guard_acquire(word);
    if (!holds(word, expected)) {
        guard_release(word);
        return 0;
    }
    WordWaiter waiter = {.word = word};
    WordWaiter **place = place_of(word);
    if (!*place)
        *place = &waiter;
    wait_begin(self, WAIT_WORD, (uintptr_t)word,
               WAIT_CANCELLABLE | (deadline != NEVER ? WAIT_CONTESTED : 0));
    wait_queue_append(&(*place)->queue, &waiter.link, self);
    guard_release(word);
    int result = wait_park(self, deadline);
    if (result != 0) {
        guard_acquire(word);
        if (waiter_is_queued(&waiter.link))
            dequeue(place_of(word), &waiter);
        guard_release(word);
    }
    return result; /* NOLINT(clang-analyzer-core.StackAddressEscape): it has been dequeued */
}

int goro_wait_on(const void *word, uint32_t expected, int64_t timeout)
{
    Goroutine *self = runtime_enter();
    int result = is_word(word) ? cancel_check(self) : -EINVAL;
    if (result == 0 && holds(word, expected))
        result =
            timeout > 0 ? wait_for_wake(self, word, expected, clock_deadline(timeout)) : -EAGAIN;
    if (result == 0)
        edge_acquire(word);
    runtime_leave(self);
    return result;
}

int goro_wake(const void *word, int n)
{
    if (!is_word(word) || n < 0)
        return -EINVAL;
    GoroutineList woken = {0};
    Goroutine *self = runtime_enter();
    edge_release(word);
    guard_acquire(word);
    WordWaiter **place = place_of(word);
    while (woken.length < (size_t)n && *place && (*place)->word == word) {
        Goroutine *oldest = (*place)->link.goroutine;
        dequeue(place, *place);
        if (wait_claim(oldest))
            goroutine_list_push(&woken, oldest);
    }
    guard_release(word);
    int count = (int)woken.length;
    wake_list(self, &woken);
    runtime_leave(self);
    return count;
}
