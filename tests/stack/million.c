#include "support.h"

#include <stdio.h>

static goro_wg parked, release, ended;
static atomic_long guarded;

static void park(void *unused UNUSED)
{
    guarded += own_stack_is_guarded(DEFAULT_STACK);
    goro_wg_done(&parked);
    goro_wg_wait(&release);
}

static long choose_count(void)
{
    if (test_is_slow())
        return 2000;
    if (!have_guard_markers())
        return 30000; /* more than mprotect can guard at once */
#ifdef IN_FULL
    long kib_each = 2 * getpagesize() / 1024;
    if (read_number("/proc/meminfo", "MemAvailable:") > 1000000 * kib_each)
        return 1000000;
#endif
    return 50000;
}

static int park_all(void *unused UNUSED)
{
    long count = choose_count();
    long before = read_number("/proc/self/status", "VmRSS:");
    goro_wg_add(&release, 1);
    goro_wg_add(&parked, (int)count);
    for (long i = 0; i < count; i++)
        CHECK_EQ(goro_wg_go(&ended, park, NULL), 0);
    goro_wg_wait(&parked);

    long bytes_each = (read_number("/proc/self/status", "VmRSS:") - before) * 1024 / count;
    printf("%ld goroutines parked, in %ld resident bytes each\n", count, bytes_each);
    CHECK_EQ(guarded, count);
    CHECK_EQ(goro_count(), count + 1);
    if (!test_is_slow())
        CHECK_OP(bytes_each, <, getpagesize() + 1024);

    goro_wg_done(&release);
    goro_wg_wait(&ended);
    return 0;
}

TEST_ALONE(parked_goroutines_each_have_a_guard)
{
    IN_GOROUTINE(park_all);
}
