/* The timer heap against an array that is searched from end to end. */
#include "base/random.h"
#include "base/time.h"
#include "core/timer_heap.h"
#include "test.h"

#include <stdlib.h>

enum {
    ENTRIES = 300
};

typedef struct Entry {
    Timer timer;
    int heap; /* -1: stopped */
    int64_t deadline;
    int64_t period;
    uint64_t added;
    bool moved;
} Entry;

static TimerHeap heaps[2];
static Entry entries[ENTRIES];
static uint64_t additions;
static long fires;

static int64_t first_deadline(int heap)
{
    int64_t first = NEVER;
    for (Entry *entry = entries; entry < entries + ENTRIES; entry++) {
        if (entry->heap == heap)
            first = time_min(first, entry->deadline);
    }
    return first;
}

static int64_t check_fire(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)woken;
    Entry *entry = CONTAINER_OF(timer, Entry, timer);
    CHECK(entry->heap >= 0);
    CHECK_OP(entry->deadline, <=, now);
    CHECK_EQ(entry->deadline, first_deadline(entry->heap));
    for (Entry *other = entries; other < entries + ENTRIES; other++) {
        if (other->heap == entry->heap && other->deadline == entry->deadline && !other->moved &&
            !entry->moved)
            CHECK_OP(entry->added, <=, other->added);
    }
    fires++;
    if (!entry->period) {
        entry->heap = -1;
        return NEVER;
    }
    entry->added = additions++;
    return entry->deadline = now + entry->period;
}

/* Every magnitude up to 1 << bits is as likely as any other. */
static int64_t random_span(Random *random, unsigned bits)
{
    return (int64_t)(random_next(random) >> (63 - random_below(random, bits)));
}

static void add(Entry *entry, Random *random, int64_t now, unsigned bits)
{
    int64_t deadline = time_after(now, random_span(random, bits));
    unsigned kind = random_below(random, 16);
    if (kind == 0)
        deadline = now - random_span(random, 30);
    else if (kind < 4)
        deadline = entries[random_below(random, ENTRIES)].deadline;
    *entry = (Entry){.timer = {.deadline = deadline, .fire = check_fire},
                     .heap = (int)random_below(random, 2),
                     .deadline = deadline,
                     .period = kind == 4 ? 1 + random_span(random, 30) : 0,
                     .added = additions++};
    TimerHeap *heap = &heaps[entry->heap];
    int64_t before = timer_heap_earliest(heap);
    bool moved = timer_heap_add(heap, &entry->timer);
    CHECK_EQ(moved, timer_heap_earliest(heap) != before);
}

static void fire_all_due(int heap, int64_t now)
{
    for (int calls = 0; timer_heap_earliest(&heaps[heap]) <= now; calls++) {
        CHECK_OP(calls, <, ENTRIES);
        timer_heap_fire(&heaps[heap], now, NULL);
    }
    CHECK_OP(first_deadline(heap), >, now);
}

static void move_all(int from)
{
    while (timer_heap_move_some(&heaps[from], &heaps[!from])) {
    }
    for (Entry *entry = entries; entry < entries + ENTRIES; entry++) {
        if (entry->heap == from) {
            entry->heap = !from;
            entry->moved = true;
        }
    }
}

static void run_seed(uint64_t seed)
{
    Random random = {seed};
    unsigned bits = 18 + random_below(&random, 46);
    int64_t now = random_span(&random, 62);
    timer_heap_init(&heaps[0]);
    timer_heap_init(&heaps[1]);
    for (Entry *entry = entries; entry < entries + ENTRIES; entry++)
        *entry = (Entry){.heap = -1, .deadline = NEVER};

    for (int step = 0; step < 3000; step++) {
        Entry *entry = &entries[random_below(&random, ENTRIES)];
        int heap = (int)random_below(&random, 2);
        unsigned action = random_below(&random, 200);
        if (action < 120) {
            if (entry->heap < 0)
                add(entry, &random, now, bits);
        } else if (action < 165) {
            CHECK_EQ(timer_remove(&entry->timer), entry->heap >= 0);
            entry->heap = -1;
        } else if (action < 185) {
            now += random_span(&random, bits < 52 ? bits - 2 : 50);
            fire_all_due(heap, now);
        } else if (action < 192) {
            if (timer_heap_earliest(&heaps[heap]) < NEVER / 4 * 3)
                now = time_max(now, timer_heap_earliest(&heaps[heap]));
            fire_all_due(heap, now);
        } else if (action < 199) {
            /* Another thread may have read the clock earlier. */
            timer_heap_fire(&heaps[heap], now - random_span(&random, 24), NULL);
        } else {
            move_all(heap);
        }
        CHECK_OP(timer_heap_earliest(&heaps[heap]), <=, first_deadline(heap));
    }

    for (Entry *entry = entries; entry < entries + ENTRIES; entry++)
        CHECK_EQ(timer_remove(&entry->timer), entry->heap >= 0);
    CHECK_EQ(timer_heap_earliest(&heaps[0]), NEVER);
    CHECK_EQ(timer_heap_earliest(&heaps[1]), NEVER);
}

TEST_ONCE(random_operations)
{
    for (long seed = 0; seed < test_scaled(40); seed++)
        run_seed((uint64_t)seed);
    CHECK_OP(fires, >, 500);
}

static const Timer *last_fired;

static int64_t note_fire(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)woken;
    CHECK_OP(timer->deadline, <=, now);
    CHECK(!last_fired || last_fired + 1 == timer);
    last_fired = timer;
    fires++;
    return NEVER;
}

TEST_ONCE(a_lone_timer_needs_one_wake_up)
{
    for (unsigned bits = 0; bits < 62; bits++) {
        Timer timer = {.deadline = (INT64_C(1) << bits) + 12345, .fire = note_fire};
        last_fired = NULL;
        timer_heap_init(&heaps[0]);
        CHECK(timer_heap_add(&heaps[0], &timer));
        CHECK_EQ(timer_heap_earliest(&heaps[0]), timer.deadline);
        if (bits % 2) {
            timer_heap_fire(&heaps[0], timer.deadline - 1, NULL);
            CHECK_EQ(timer_heap_earliest(&heaps[0]), timer.deadline);
        }
        timer_heap_fire(&heaps[0], timer.deadline, NULL);
        CHECK(last_fired == &timer);
        CHECK_EQ(timer_heap_earliest(&heaps[0]), NEVER);
    }
}

TEST_ONCE(a_crowd_fires_in_batches_and_in_order)
{
    enum {
        CROWD = 10000
    };
    Timer *timers = calloc(CROWD, sizeof *timers);
    CHECK(timers);
    timer_heap_init(&heaps[0]);
    heaps[0].arrivals = UINT32_MAX - CROWD / 2;
    for (int i = 0; i < CROWD; i++) {
        timers[i] = (Timer){.deadline = 3600 * SECOND + i / 3000, .fire = note_fire};
        timer_heap_add(&heaps[0], &timers[i]);
    }
    /* Each call may stop halfway through a slot; removing must work then too. */
    long pending = CROWD;
    while (timer_heap_earliest(&heaps[0]) != NEVER) {
        long before = fires;
        timer_heap_fire(&heaps[0], 3601 * SECOND, NULL);
        CHECK_OP(fires - before, <=, 64);
        if (fires < pending)
            CHECK(timer_remove(&timers[--pending]));
    }
    CHECK_EQ(fires, pending);
    CHECK_OP(fires, >, CROWD * 9 / 10);
    free(timers);
}
