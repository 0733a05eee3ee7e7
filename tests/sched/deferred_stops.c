/* A world stop ends however often goroutines defer it, and is reported if it never can. */
#include "support.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static atomic_int inside, sections;

static void stop_while_deferred(int stops)
{
    for (int stop = 0; stop < stops; stop++) {
        int seen = sections;
        AWAIT(sections > seen + 1);
        goro_stop_world();
        CHECK_EQ(inside, 0);
        goro_start_world();
    }
    finish_all();
}

/* It leaves its section only once another has begun one, unless that takes very long. */
static void overlap_sections(void *arg UNUSED)
{
    while (!finishing) {
        goro_preempt_disable();
        inside++;
        int own = ++sections;
        for (int naps = 0; naps < 20 && sections == own; naps++)
            block_for(500 * GORO_US);
        inside--;
        goro_preempt_enable();
    }
}

TEST(sections_that_leave_no_gap_do_not_hold_it_up)
{
    start_many(4, overlap_sections);
    stop_while_deferred(5);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void use_mutex(void *arg UNUSED)
{
    while (!finishing) {
        CHECK_EQ(pthread_mutex_lock(&mutex), 0);
        burn(200 * GORO_US);
        CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
        burn(700 * GORO_US);
    }
}

static void queue_for_mutex_in_sections(void *arg UNUSED)
{
    while (!finishing) {
        goro_preempt_disable();
        inside++;
        sections++;
        CHECK_EQ(pthread_mutex_lock(&mutex), 0);
        CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
        inside--;
        goro_preempt_enable();
        burn(300 * GORO_US);
    }
}

TEST(nor_do_sections_that_queue_for_a_mutex)
{
    start_many(4, use_mutex);
    start_many(4, queue_for_mutex_in_sections);
    stop_while_deferred(5);
}

/* Closing the way into sections must not trap one who holds what a section waits for. */
static void enter_sections_with_mutex(void *arg UNUSED)
{
    while (!finishing) {
        CHECK_EQ(pthread_mutex_lock(&mutex), 0);
        block_for(2 * GORO_MS);
        goro_preempt_disable();
        goro_preempt_enable();
        CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
        block_for(200 * GORO_US);
    }
}

TEST(nor_does_a_holder_of_that_mutex_who_begins_a_section)
{
    start(enter_sections_with_mutex, NULL);
    start_many(2, queue_for_mutex_in_sections);
    stop_while_deferred(5);
}

static goro_mutex heap;

static void park_in_a_section(void *arg UNUSED)
{
    dprintf(STDOUT_FILENO, "deferrer %" PRIu64 "\n", goro_id());
    goro_preempt_disable();
    inside++;
    goro_mutex_lock(&heap);
}

static void stop_behind_a_parked_goroutine(void)
{
    goro_mutex_lock(&heap);
    start(park_in_a_section, NULL);
    AWAIT(inside);
    goro_stop_world();
}

TEST(one_that_can_never_end_is_a_deadlock_that_names_the_deferrer)
{
    test_needs_deadlock_reports();
    const char *output = CHECK_FATAL(stop_behind_a_parked_goroutine, "deadlock: goro_stop_world");
    char name[64];
    (void)snprintf(name, sizeof name, "waits for goroutine %ld ",
                   strtol(strstr(output, "deferrer ") + strlen("deferrer "), NULL, 10));
    CHECK_CONTAINS(output, name);
}

static void sleep_in_a_section(void *arg UNUSED)
{
    goro_preempt_disable();
    inside++;
    CHECK_EQ(goro_sleep(500 * GORO_MS), 0); /* the stopper looks for a deadlock every 200 ms */
    inside--;
    goro_preempt_enable();
}

TEST_ONCE(one_that_waits_for_a_sleeper_is_no_deadlock)
{
    start(sleep_in_a_section, NULL);
    AWAIT(inside);
    goro_stop_world();
    CHECK_EQ(inside, 0);
    goro_start_world();
    join_all();
}
