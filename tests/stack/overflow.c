#include "support.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

/* What the child process does. */
static goro_attr attr;
static void (*each_level)(void);

static void announce_and_overflow(void *unused UNUSED)
{
    dprintf(STDERR_FILENO, "I am %" PRIu64 "\n", goro_id());
    overflow_stack(each_level);
}

static void yield_for_ever(void *unused UNUSED)
{
    for (;;)
        goro_yield();
}

static void overflow_beside_another(void)
{
    CHECK_EQ(goro_spawn(yield_for_ever, NULL, &(goro_attr){.name = "innocent"}), 0);
    run_with(announce_and_overflow, NULL, attr);
}

/* Checks that the report is of the goroutine that announced itself, and goes on with `rest`. */
static void check_report(void (*child)(void), const char *rest)
{
    const char *output = CHECK_FATAL(child, "stack overflow");
    CHECK_CONTAINS(output, "I am ");
    char wanted[256];
    (void)snprintf(wanted, sizeof wanted, "goro: fatal: stack overflow: goroutine %ld %s",
                   strtol(strstr(output, "I am ") + strlen("I am "), NULL, 10), rest);
    CHECK_CONTAINS(output, wanted);
    CHECK_CONTAINS(output, "goro_attr.stack_size");
}

TEST(the_report_gives_id_name_size_and_remedy)
{
    attr.name = "parser %s";
    check_report(overflow_beside_another, "\"parser %s\" has used up its 256 KiB stack");
}

TEST_ONCE(a_goroutine_without_a_name)
{
    attr.stack_size = 2 * MIB;
    check_report(overflow_beside_another, "has used up its 2 MiB stack");
}

TEST_ONCE(a_long_name_leaves_room_for_the_remedy)
{
    static char name[5000];
    attr.name = memset(name, 'n', sizeof name - 1);
    check_report(overflow_beside_another, "\"nnnn");
}

static int overflow_as_main(void *unused)
{
    announce_and_overflow(unused);
    return 0;
}

static void overflow_in_main(void)
{
    IN_GOROUTINE(overflow_as_main);
}

TEST_ONCE(goro_main_overflows_too)
{
    CHECK_FATAL(overflow_in_main, "has used up its 8 MiB stack; for a larger one than goro_main's");
}

/* The stack then runs out inside the runtime: in the middle of a switch, for some depths. */
static size_t ballast_size;

static void overflow_from_an_offset(void *unused)
{
    volatile char ballast[ballast_size + 1];
    ballast[0] = 0;
    announce_and_overflow(unused);
    CHECK(ballast[0] == 0);
}

static void overflow_while_switching(void)
{
    CHECK_EQ(goro_maxprocs(1) > 0, true);
    CHECK_EQ(goro_go(yield_for_ever, NULL), 0);
    run_with(overflow_from_an_offset, NULL, attr);
}

TEST_ONCE(inside_a_switch)
{
    attr = (goro_attr){.name = "deep", .stack_size = 64 * KIB};
    each_level = goro_yield;
    for (; ballast_size < 320; ballast_size += test_is_slow() ? 64 : 16)
        check_report(overflow_while_switching, "\"deep\" has used up its 64 KiB stack");
}

__attribute__((no_sanitize("address", "thread"))) static void make_a_large_frame(void)
{
    volatile char frame[ballast_size];
    frame[0] = 1;
    CHECK(frame[0] == 0);
}

TEST_ONCE(a_frame_that_ends_deep_in_the_guard)
{
    each_level = make_a_large_frame;
    ballast_size = DEFAULT_STACK + 60 * KIB;
    check_report(overflow_beside_another, "has used up its 256 KiB stack");
}

static goro_wg in_place, never;

static void lie_below(void *unused UNUSED)
{
    goro_wg_done(&in_place);
    goro_wg_wait(&never);
}

static void overflow_above_others(void)
{
    goro_wg_add(&never, 1);
    goro_wg_add(&in_place, 20);
    for (int i = 0; i < 20; i++)
        CHECK_EQ(goro_go(lie_below, NULL), 0);
    goro_wg_wait(&in_place);
    run_with(announce_and_overflow, NULL, attr);
}

/* Tests get the flags that programs do. */
TEST_ONCE(a_frame_that_would_end_in_another_stack)
{
#ifndef PROBES_FRAMES
    test_skip("this compiler has no -fstack-clash-protection");
#endif
    each_level = make_a_large_frame;
    for (ballast_size = DEFAULT_STACK + 96 * KIB; ballast_size < MIB; ballast_size += 200 * KIB)
        check_report(overflow_above_others, "has used up its 256 KiB stack");
}

static void stop_and_overflow(void *unused)
{
    goro_stop_world();
    announce_and_overflow(unused);
}

static void overflow_with_the_world_stopped(void)
{
    CHECK_EQ(goro_go(yield_for_ever, NULL), 0);
    run_with(stop_and_overflow, NULL, attr);
}

TEST_ONCE(with_the_world_stopped)
{
    check_report(overflow_with_the_world_stopped, "has used up");
}

static void block_and_overflow(void *unused UNUSED)
{
    dprintf(STDERR_FILENO, "I am %" PRIu64 "\n", goro_id());
    goro_block_begin();
    overflow_stack(NULL);
}

static void overflow_in_a_blocking_call(void)
{
    run_with(block_and_overflow, NULL, attr);
}

TEST_ONCE(inside_a_marked_blocking_call)
{
    check_report(overflow_in_a_blocking_call, "has used up");
}

/* As a program does that takes its signals with sigwait. */
TEST_ONCE(when_the_program_blocks_every_signal)
{
    sigset_t all;
    sigfillset(&all);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &all, NULL), 0);
    check_report(overflow_beside_another, "has used up its 256 KiB stack");
    check_report(overflow_in_main, "has used up its 8 MiB stack");
}
