/* Overflows that do not simply run into a guard. */
#include "support.h"

#include <signal.h>

#define CULPRIT_STACK (2 * MIB)

static void (*culprit)(void *);

static void run_culprit(void)
{
    goro_attr attr = {.name = "culprit", .stack_size = CULPRIT_STACK};
    CHECK_EQ(goro_spawn(culprit, NULL, &attr), 0);
    goro_sleep(20 * GORO_SEC);
}

static void check_overflows(void (*fn)(void *))
{
    culprit = fn;
    CHECK_FATAL(run_culprit, "\"culprit\" has used up its 2 MiB stack");
}

static void step_over_the_guard(void *unused UNUSED)
{
    size_t page = (size_t)getpagesize();
    uintptr_t target = ((HERE() - 2 * CULPRIT_STACK) & ~(page - 1)) + page / 2;
    while (!would_fault(target))
        target -= page;
    volatile char frame[HERE() - target];
    frame[0] = 1;
    CHECK(frame[0] == 0);
}

TEST_ONCE(a_frame_that_steps_over_the_guard)
{
    check_overflows(step_over_the_guard);
}

static void ignore(int number UNUSED)
{
}

static void take_a_signal_at_the_bottom(void *unused UNUSED)
{
    CHECK(signal(SIGUSR1, ignore) != SIG_ERR);
    long process = getpid(), thread = syscall(SYS_gettid);
    volatile char frame[stack_room() - 256];
    frame[0] = 1;
    syscall(SYS_tgkill, process, thread, SIGUSR1);
    CHECK(frame[0] == 0);
}

TEST_ONCE(no_room_for_a_signal_handler)
{
    check_overflows(take_a_signal_at_the_bottom);
}
