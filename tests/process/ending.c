/* After pthread_exit in main, the process ends with its last goroutine or thread. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_t main_thread;

static void say(const char *word)
{
    CHECK_EQ(write(STDOUT_FILENO, word, strlen(word)), strlen(word));
}

static void say_exit(void)
{
    use_the_runtime();
    say("exit");
}

static void work(void *arg UNUSED)
{
    goro_sleep(30 * GORO_MS);
    say("goroutine ");
}

static void *outlive_main_and_spawn(void *arg)
{
    CHECK_EQ(pthread_join(main_thread, NULL), 0);
    use_the_runtime();
    block_for(30 * GORO_MS);
    say("thread ");
    CHECK_EQ(goro_go(work, NULL), 0);
    return arg;
}

static void leave_a_goroutine(void)
{
    CHECK_EQ(goro_go(work, NULL), 0);
}

static void leave_a_thread(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, outlive_main_and_spawn, NULL), 0);
    CHECK_EQ(pthread_detach(thread), 0);
}

static void leave_a_delayed_call_and_a_ticker(void)
{
    static goro_timer *volatile ticker; /* so that it is no leak */
    ticker = goro_ticker_new(GORO_MS);
    CHECK(ticker);
    CHECK_EQ(goro_after_func(30 * GORO_MS, work, NULL, NULL), 0);
}

static void (*leave)(void);

static void exit_main(void)
{
    main_thread = pthread_self();
    CHECK_EQ(atexit(say_exit), 0);
    leave();
    pthread_exit(NULL);
}

static void check_ending(void (*what_is_left)(void), const char *output)
{
    leave = what_is_left;
    TestChild child = test_child(exit_main, 30000);
    CHECK_CONTAINS(child.output, output);
    CHECK_EQ(child.status, 0);
}

TEST(after_the_last_goroutine)
{
    check_ending(leave_a_goroutine, "goroutine exit");
}

TEST(after_a_thread_that_starts_goro)
{
    check_ending(leave_a_thread, "thread goroutine exit");
}

TEST(after_a_delayed_call_and_despite_a_ticker)
{
    check_ending(leave_a_delayed_call_and_a_ticker, "goroutine exit");
}

static void wait_for_ever(void *arg UNUSED)
{
    goro_sleep(GORO_FOREVER);
}

static void leave_a_stuck_goroutine(void)
{
    CHECK_EQ(goro_go(wait_for_ever, NULL), 0);
}

TEST_ONCE(a_stuck_goroutine_is_a_deadlock)
{
    leave = leave_a_stuck_goroutine;
    CHECK_FATAL(exit_main, "deadlock");
}
