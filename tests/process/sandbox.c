/* Under a filter that kills, as systemd's do. */
#include "../faults/filter.h"
#include "support.h"

#include <linux/seccomp.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static atomic_bool woken;

static void block(void *arg UNUSED)
{
    for (int i = 0; i < 5; i++)
        block_for(10 * GORO_MS);
    woken = true;
}

static int work(void *arg UNUSED)
{
    CHECK_EQ(goro_go(block, NULL), 0);
    while (!woken)
        burn(GORO_MS);
    use_the_runtime();
    CHECK_EQ(goro_dump(new_file()), 0);
    return 0;
}

TEST(a_service_makes_no_call_that_systemd_forbids)
{
    /* Those that a runtime might want, of the calls outside @system-service or in @resources. */
    static const int forbidden[] = {SYS_perf_event_open,
                                    SYS_ptrace,
                                    SYS_mincore,
                                    SYS_bpf,
                                    SYS_sched_setattr,
                                    SYS_sched_setparam,
                                    SYS_sched_setaffinity,
                                    SYS_sched_setscheduler,
                                    SYS_setpriority,
                                    SYS_setrlimit,
                                    SYS_mbind,
                                    SYS_set_mempolicy};
    for (size_t i = 0; i < COUNT_OF(forbidden); i++) {
        if (filter_install(forbidden[i], ANY_ARGUMENT, SECCOMP_RET_KILL_PROCESS, 0) != 0)
            test_skip("seccomp filters are not allowed");
    }
    IN_GOROUTINE(work);
}
