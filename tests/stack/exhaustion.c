/* Running out of mappings or of address space. */
#include "support.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    SPAWNS_MAX = 100000
};

static goro_wg parked, release, ended;
static atomic_long finished;

static void park(void *unused UNUSED)
{
    goro_wg_done(&parked);
    goro_wg_wait(&release);
    use_stack(16 * KIB, goro_yield);
    finished++;
}

/* Parks up to `wanted` goroutines, and returns how many it was allowed. */
static long park_many(long wanted)
{
    long count = 0;
    goro_wg_add(&release, 1);
    for (int error = 0; count < wanted && !error; count += !error) {
        goro_wg_add(&parked, 1);
        errno = EDOM;
        error = goro_wg_go(&ended, park, NULL);
        CHECK_EQ(errno, EDOM);
        if (error) {
            CHECK_EQ(error, -ENOMEM);
            goro_wg_done(&parked);
        }
    }
    goro_wg_wait(&parked);
    return count;
}

/* Checks that each goroutine whose spawn succeeded runs to its end. */
static long park_and_finish(long wanted)
{
    finished = 0;
    long count = park_many(wanted);
    goro_wg_done(&release);
    goro_wg_wait(&ended);
    CHECK_EQ(finished, count);
    return count;
}

static goro_wg keeping;

static void keep_an_arena(void *unused UNUSED)
{
    goro_wg_wait(&keeping);
}

static int run_out_of_mappings(void *unused UNUSED)
{
    /* Or idle stacks may all be unmapped while the hoard is gathered. */
    goro_wg_add(&keeping, 1);
    CHECK_EQ(goro_go(keep_an_arena, NULL), 0);
    CHECK_EQ(park_and_finish(100), 100);
    /* Without markers, goro frees mappings as it moves guards, and may then never need to refuse.
     */
    bool must_refuse = have_guard_markers();
    hoard_mappings();
    long allowed = park_and_finish(must_refuse ? SPAWNS_MAX : SPAWNS_MAX / 20);
    CHECK_OP(allowed, >, 0);
    CHECK(!must_refuse || allowed < SPAWNS_MAX);
    free_hoard();
    goro_wg_done(&keeping);
    CHECK_EQ(park_and_finish(allowed + 1000), allowed + 1000);
    return 0;
}

TEST(without_mappings_the_spawn_fails_and_the_program_goes_on)
{
    IN_GOROUTINE(run_out_of_mappings);
}

TEST(likewise_on_a_plain_thread)
{
    run_out_of_mappings(NULL);
}

static goro_stats stats_once_idle(void)
{
    goro_stats stats;
    do {
        usleep(100);
        CHECK_EQ(goro_read_stats(&stats, sizeof stats), 0);
    } while (stats.idle_procs != stats.procs || stats.waiting != stats.goroutines);
    return stats;
}

TEST(a_spawn_fails_only_when_no_idle_proc_has_a_stack)
{
    goro_wg_add(&keeping, 1);
    CHECK_EQ(goro_go(keep_an_arena, NULL), 0);
    stats_once_idle();
    hoard_mappings();
    do
        stats_once_idle();
    while (goro_go(keep_an_arena, NULL) == 0);
    goro_stats stats = stats_once_idle();
    CHECK_EQ(stats.stack_bytes, stats.goroutines * DEFAULT_STACK);
    free_hoard();
    goro_wg_done(&keeping);
}

static int run_out_of_address_space(void *unused UNUSED)
{
    CHECK_EQ(park_and_finish(100), 100);
    struct rlimit usual;
    CHECK_EQ(getrlimit(RLIMIT_AS, &usual), 0);
    struct rlimit tight = usual;
    tight.rlim_cur = (size_t)read_number("/proc/self/status", "VmSize:") * KIB + 200 * MIB;
    CHECK_EQ(setrlimit(RLIMIT_AS, &tight), 0);
    long allowed = park_and_finish(SPAWNS_MAX);
    CHECK(allowed >= 100 && allowed < SPAWNS_MAX);
    CHECK_EQ(setrlimit(RLIMIT_AS, &usual), 0);
    CHECK_EQ(park_and_finish(allowed + 1000), allowed + 1000);
    return 0;
}

TEST(without_address_space_the_spawn_fails_and_the_program_goes_on)
{
    IN_GOROUTINE(run_out_of_address_space);
}

static void do_nothing(void *unused UNUSED)
{
}

static void limit_address_space(size_t room)
{
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = (size_t)read_number("/proc/self/status", "VmSize:") * KIB + room;
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

TEST(address_space_that_a_burst_has_left_serves_other_sizes_at_once)
{
    CHECK_EQ(park_and_finish(100), 100);
    limit_address_space(1024 * MIB);
    CHECK_OP(park_and_finish(SPAWNS_MAX), <, SPAWNS_MAX);
    CHECK_EQ(goro_call_with_stack(128 * MIB, do_nothing, NULL), 0);
    CHECK_EQ(goro_spawn(do_nothing, NULL, &(goro_attr){.stack_size = 256 * MIB}), 0);
}

TEST_ONCE(stacks_leave_the_program_some_address_space)
{
    CHECK_EQ(setenv("GORO_MAXPROCS", "1", 1), 0);
    CHECK_EQ(park_and_finish(100), 100);
    limit_address_space(2048 * MIB);
    CHECK_OP(park_many(SPAWNS_MAX), <, SPAWNS_MAX);
    CHECK(mmap(NULL, 32 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    CHECK_EQ(goro_call_with_stack(512 * MIB, do_nothing, NULL), -ENOMEM);
}

static void overflow(void *unused UNUSED)
{
    CHECK(own_stack_is_guarded(DEFAULT_STACK));
    overflow_stack(NULL);
}

static void overflow_in_a_goroutine(void)
{
    run_with(overflow, NULL, (goro_attr){0});
}

TEST_ONCE(without_markers_mprotect_guards)
{
    forgo_guard_markers();
    CHECK_FATAL(overflow_in_a_goroutine, "has used up its 256 KiB stack");
}

static bool lock_future_memory(void)
{
    return mlockall(MCL_FUTURE | MCL_ONFAULT) == 0 &&
           mmap(NULL, 1024 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static void overflow_in_locked_memory(void)
{
    CHECK_EQ(goro_count(), 0); /* the runtime starts, and finds that markers work */
    CHECK(lock_future_memory());
    overflow_in_a_goroutine();
}

TEST_ONCE(locked_memory_refuses_markers_and_is_guarded_all_the_same)
{
    if (!lock_future_memory())
        test_skip("this user may not lock that much memory");
    CHECK_FATAL(overflow_in_locked_memory, "has used up its 256 KiB stack");
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    int count = 0;
    for (int c; (c = getc_unlocked(maps)) != EOF;)
        count += c == '\n';
    CHECK_EQ(fclose(maps), 0);
    return count;
}

TEST_ONCE(the_mappings_of_guards_go_back_after_a_burst)
{
    forgo_guard_markers();
    CHECK_EQ(park_many(2000), 2000);
    CHECK_OP(count_mappings(), >, 4000);
    goro_wg_done(&release);
    while (count_mappings() > 1000)
        usleep(20000);
}
