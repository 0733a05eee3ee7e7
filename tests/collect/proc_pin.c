/* goro_proc_pin and goro_proc_unpin. */
#include "support.h"

#include <pthread.h>

/* No lock guards these: ThreadSanitizer checks that a pin orders them. */
static long per_proc[GORO_PIN_IDS];
static atomic_long pinned_steps;

static void count_pinned(int worker)
{
    int id = goro_proc_pin();
    CHECK(id >= 0 && id < GORO_PIN_IDS);
    long seen = per_proc[id];
    if (worker == 1 && seen % 4096 == 0)
        block_for(GORO_MS); /* loses the P, but not the id */
    CHECK_EQ(goro_proc_pin(), id);
    goro_proc_unpin(id);
    per_proc[id] = seen + 1;
    goro_proc_unpin(id);
    pinned_steps++;
}

static void *count_pinned_on_thread(void *arg UNUSED)
{
    for (int i = 0; i < 20000; i++)
        count_pinned(0);
    return NULL;
}

TEST(nobody_shares_a_pinned_id)
{
    pthread_t threads[2];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, count_pinned_on_thread, NULL), 0);
    under_preemption(count_pinned);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    long total = 0;
    for (int id = 0; id < GORO_PIN_IDS; id++)
        total += per_proc[id];
    CHECK_EQ(total, pinned_steps);
    CHECK_EQ(per_proc[GORO_PIN_IDS - 1], 40000);
}

static int wake_up[2];
static atomic_bool is_pinned, has_unpinned;

static void block_while_pinned(void *arg UNUSED)
{
    int id = goro_proc_pin();
    is_pinned = true;
    char byte;
    CHECK_EQ(read(wake_up[0], &byte, 1), 1);
    has_unpinned = true;
    goro_proc_unpin(id);
}

static void pin_afterwards(void *started)
{
    set_flag(started);
    int id = goro_proc_pin();
    CHECK_EQ(id, 0);
    CHECK(has_unpinned);
    goro_proc_unpin(id);
}

TEST_ONCE(a_blocked_pin_holds_up_only_other_pins)
{
    static atomic_bool started, other_ran;
    set_procs(1);
    CHECK_EQ(pipe(wake_up), 0);
    start(block_while_pinned, NULL);
    AWAIT(is_pinned);
    start(pin_afterwards, &started);
    AWAIT(started);
    start(set_flag, &other_ran);
    AWAIT(other_ran);
    CHECK_EQ(write(wake_up[1], "x", 1), 1);
    join_all();
}

static void unpin_unpinned(void)
{
    goro_proc_unpin(0);
}

static void pin_and_return(void *arg UNUSED)
{
    (void)goro_proc_pin();
}

static void return_pinned(void)
{
    set_procs(1);
    start_many(2, pin_and_return);
    join_all();
}

TEST_ONCE(misused_pins_are_fatal)
{
    CHECK_FATAL(unpin_unpinned, "goro_proc_unpin of 0");
    CHECK_FATAL(return_pinned, "ended between goro_proc_pin and goro_proc_unpin");
}
