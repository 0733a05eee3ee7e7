/* Running out of mappings or of address space. */
#include "support.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    MAPPINGS_MAX = 1 << 20,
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

static struct {
    char *start;
    size_t size;
    void *singles[16];
} hoard;

/* Splits one region until the kernel refuses, and then takes what mmap still allows. */
static void hoard_mappings(void)
{
    long limit = read_number("/proc/sys/vm/max_map_count", "");
    if (limit > MAPPINGS_MAX)
        test_skip("vm.max_map_count is too large to reach");
    size_t page = (size_t)getpagesize();
    hoard.size = (size_t)limit * page;
    hoard.start = mmap(NULL, hoard.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(hoard.start != MAP_FAILED);
    for (char *next = hoard.start; mprotect(next, page, PROT_READ) == 0;)
        next += 2 * page;
    CHECK_EQ(errno, ENOMEM);
    /* Shared mappings do not merge. */
    for (size_t i = 0; i < 16; i++)
        hoard.singles[i] = mmap(NULL, page, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(hoard.singles[15] == MAP_FAILED);
}

static void free_hoard(void)
{
    for (size_t i = 0; hoard.singles[i] != MAP_FAILED; i++)
        CHECK_EQ(munmap(hoard.singles[i], 1), 0);
    CHECK_EQ(munmap(hoard.start, hoard.size), 0);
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
    hoard_mappings();
    long allowed = park_and_finish(SPAWNS_MAX);
    CHECK_OP(allowed, >, 0);
    CHECK_OP(allowed, <, SPAWNS_MAX);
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

/* Makes the kernel answer MADV_GUARD_INSTALL as those before 6.13 do. */
static void forgo_guard_markers(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ADVICE_GUARD_INSTALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        test_skip("the kernel has no seccomp filters");
    CHECK(!have_guard_markers());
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

static int run_two_bursts(void *unused UNUSED)
{
    long count = read_number("/proc/sys/vm/max_map_count", "") / 4;
    long idle_kib = read_number("/proc/self/status", "VmSize:");
    /* Together the bursts need more guards than there are at one time. */
    for (int burst = 0; burst < 2; burst++) {
        CHECK_EQ(park_and_finish(count), count);
        while (read_number("/proc/self/status", "VmSize:") > idle_kib + count * 64)
            goro_sleep(20 * GORO_MS);
    }
    return 0;
}

static void burst_twice(void)
{
    IN_GOROUTINE(run_two_bursts);
}

TEST_ONCE(mprotect_guards_are_won_back_after_a_burst)
{
    forgo_guard_markers();
    if (read_number("/proc/sys/vm/max_map_count", "") > SPAWNS_MAX)
        test_skip("vm.max_map_count is too large to reach");
    TestChild child = test_child(burst_twice, 50000);
    CHECK_EQ(child.status, 0);
    CHECK(!strstr(child.output, "vm.max_map_count"));
}
