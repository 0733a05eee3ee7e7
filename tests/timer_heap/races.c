/* Removing timers while other threads fire them and move them between heaps. */
#include "base/random.h"
#include "base/time.h"
#include "core/timer_heap.h"
#include "test.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

typedef struct Counted {
    Timer timer;
    int fires; /* plain: timer_remove must order it */
} Counted;

static TimerHeap heaps[2];
static _Atomic int64_t fake_now;
static _Atomic bool finished;
static _Atomic long total_fired, total_removed;

static int64_t count_fire(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)woken;
    CHECK_OP(timer->deadline, <=, now);
    for (int i = 0; i < 10; i++)
        cpu_relax();
    CONTAINER_OF(timer, Counted, timer)->fires++;
    return NEVER;
}

static void *fire_or_move(void *mover)
{
    for (unsigned turn = 0; !atomic_load(&finished); turn++) {
        if (mover)
            timer_heap_move_some(&heaps[turn % 2], &heaps[1 - turn % 2]);
        timer_heap_fire(&heaps[turn % 2], atomic_fetch_add(&fake_now, MILLISECOND), NULL);
        if (turn % 256 == 0)
            sched_yield();
    }
    return NULL;
}

static void *add_and_remove(void *seed)
{
    Random random = {(uintptr_t)seed};
    Counted batch[16];
    long enough = test_scaled(2000);
    while (atomic_load(&total_fired) < enough || atomic_load(&total_removed) < enough) {
        for (Counted *c = batch; c < batch + COUNT_OF(batch); c++) {
            int64_t delay = (int64_t)random_below(&random, 1U << random_below(&random, 28));
            *c = (Counted){
                .timer = {.deadline = atomic_load(&fake_now) + delay, .fire = count_fire}};
            timer_heap_add(&heaps[random_below(&random, 2)], &c->timer);
        }
        if (random_below(&random, 64) == 0)
            sched_yield();
        for (Counted *c = batch; c < batch + COUNT_OF(batch); c++) {
            bool removed = timer_remove(&c->timer);
            CHECK_EQ(c->fires, !removed);
            atomic_fetch_add(removed ? &total_removed : &total_fired, 1);
            memset(c, 0xff, sizeof *c); /* a heap that touches it now crashes */
        }
    }
    return NULL;
}

TEST_ONCE(each_timer_is_fired_or_removed)
{
    timer_heap_init(&heaps[0]);
    timer_heap_init(&heaps[1]);
    pthread_t firer, mover, other_owner;
    CHECK_EQ(pthread_create(&firer, NULL, fire_or_move, NULL), 0);
    CHECK_EQ(pthread_create(&mover, NULL, fire_or_move, heaps), 0);
    CHECK_EQ(pthread_create(&other_owner, NULL, add_and_remove, heaps), 0);
    add_and_remove(NULL);
    pthread_join(other_owner, NULL);
    atomic_store(&finished, true);
    pthread_join(firer, NULL);
    pthread_join(mover, NULL);
    CHECK_EQ(timer_heap_earliest(&heaps[0]), NEVER);
    CHECK_EQ(timer_heap_earliest(&heaps[1]), NEVER);
}
