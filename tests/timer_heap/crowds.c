/* Great numbers of timers at once. The work of a call is counted as the timers that it changes. */
#include "base/random.h"
#include "base/time.h"
#include "core/timer_heap.h"
#include "test.h"

#include <string.h>

enum {
    CROWD = 8000,
    MOST_CHANGED = 1500
};

#define START (3600 * SECOND)

static TimerHeap heaps[2];
static Timer timers[CROWD], before[CROWD];
static int fires;
static int64_t last_deadline;

static int64_t count_fire(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)woken;
    CHECK_OP(timer->deadline, <=, now);
    fires++;
    return NEVER;
}

static int64_t fire_in_order(Timer *timer, int64_t now, GoroutineList *woken)
{
    CHECK_OP(timer->deadline, >=, last_deadline);
    last_deadline = timer->deadline;
    return count_fire(timer, now, woken);
}

static void add_crowd(int64_t cursor, int64_t spread, TimerFire *fire)
{
    Random random = {1};
    fires = 0;
    for (int i = 0; i < 2; i++) {
        timer_heap_init(&heaps[i]);
        timer_heap_fire(&heaps[i], cursor, NULL);
    }
    for (Timer *timer = timers; timer < timers + CROWD; timer++) {
        *timer = (Timer){.deadline = START + random_below(&random, (uint32_t)spread), .fire = fire};
        timer_heap_add(&heaps[0], timer);
    }
    memcpy(before, timers, sizeof before);
}

static void check_few_changed(void)
{
    int changed = 0;
    for (int i = 0; i < CROWD; i++)
        changed += memcmp((char *)&timers[i], (char *)&before[i], sizeof(Timer)) != 0;
    CHECK_OP(changed, <=, MOST_CHANGED);
    memcpy(before, timers, sizeof before);
}

static void drain_in_short_steps(int64_t cursor, int64_t spread, bool moves)
{
    add_crowd(cursor, spread, count_fire);
    CHECK(timer_remove(&timers[0]));
    check_few_changed();
    for (bool more = moves; more; check_few_changed())
        more = timer_heap_move_some(&heaps[0], &heaps[1]);
    for (; timer_heap_earliest(&heaps[moves]) != NEVER; check_few_changed())
        timer_heap_fire(&heaps[moves], START + SECOND, NULL);
    CHECK_EQ(fires, CROWD - 1);
    CHECK_EQ(timer_heap_earliest(&heaps[!moves]), NEVER);
}

TEST_ONCE(no_call_touches_more_than_a_batch)
{
    drain_in_short_steps(START, 1, false); /* added when already due */
    drain_in_short_steps(START, 1000, true);
    drain_in_short_steps(START - SECOND, 1, false);
    drain_in_short_steps(0, 20 * MILLISECOND, true);
}

TEST_ONCE(a_crowd_that_keeps_up_fires_in_order)
{
    add_crowd(START - SECOND, 10 * MILLISECOND, fire_in_order);
    for (int64_t now = START; fires < CROWD; now += 300 * MICROSECOND) {
        while (timer_heap_earliest(&heaps[0]) <= now)
            timer_heap_fire(&heaps[0], now, NULL);
    }
}

TEST_ONCE(a_later_timer_passes_a_crowd_that_is_behind)
{
    add_crowd(START - SECOND, 1, count_fire);
    timer_heap_fire(&heaps[0], START - MILLISECOND, NULL);
    Timer heartbeat = {.deadline = START + 100 * MILLISECOND, .fire = count_fire};
    timer_heap_add(&heaps[0], &heartbeat);
    while (LOAD_RELAXED(&heartbeat.heap))
        timer_heap_fire(&heaps[0], heartbeat.deadline + 2 * MILLISECOND, NULL);
    CHECK_OP(fires, <, CROWD / 4);
}

static int64_t wake_sleeper(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)now;
    goroutine_list_push(woken, timer->sleeper);
    return NEVER;
}

TEST_ONCE(a_timer_that_passes_is_reported_apart_from_the_crowd)
{
    add_crowd(START - SECOND, 1, count_fire);
    static Goroutine sleeper;
    Timer heartbeat = {
        .deadline = START + 100 * MILLISECOND, .fire = wake_sleeper, .sleeper = &sleeper};
    timer_heap_add(&heaps[0], &heartbeat);
    GoroutineList woken = {0};
    GoroutineList passed = {0};
    while (LOAD_RELAXED(&heartbeat.heap))
        passed = timer_heap_fire(&heaps[0], heartbeat.deadline + 2 * MILLISECOND, &woken);
    CHECK(passed.head == &sleeper);
    CHECK(!woken.head);
}
