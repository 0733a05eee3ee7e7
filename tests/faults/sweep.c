/* Fails the first call of a kind, then the second, and so on until the workload no longer gets that
 * far. Odd ones fail alone at first, and even ones begin a brief shortage; a second pass, on
 * another number of Ps, swaps the two. */
#include "test.h"
#include "workload.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    HANG_MILLISECONDS = 20000,
    EXIT_SKIPPED = 77
};

static Fault *fault; /* shared with the child */

static int (*workload)(void *) = use_the_runtime;

static void run_with_fault(void)
{
    injector_start(fault);
    workload_run(fault, workload);
    injector_stop();
}

/* Returns how many calls it failed. `most` bounds a call that the runtime repeats as time passes.
 */
static int sweep_up_to(int most, const char *name, int call, int error)
{
    fault = mmap(NULL, sizeof *fault, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(fault != MAP_FAILED);
    int struck = 0;
    for (int procs = 1; procs <= 2; procs++) {
        CHECK_EQ(setenv("GORO_MAXPROCS", procs == 1 ? "1" : "2", 1), 0);
        for (int nth = 1; nth <= most; nth++, struck++) {
            *fault = (Fault){call, error, nth, .lasting = (nth + procs) % 2,
                             .hides_debug_files = workload == use_the_tools};
            TestChild child = test_child(run_with_fault, HANG_MILLISECONDS);
            if (WIFEXITED(child.status) && WEXITSTATUS(child.status) == EXIT_SKIPPED)
                test_skip(child.output);
            if (child.status != 0)
                test_fail(__FILE__, __LINE__, "%s number %d%s, at %d Ps: %s (status %#x):\n%s",
                          name, nth, fault->lasting ? " and later ones" : "", procs,
                          child.timed_out ? "a hang" : "a failure", (unsigned)child.status,
                          child.output);
            if (!fault->struck)
                break;
        }
    }
    dprintf(1, "%s: failed %d times\n", name, struck);
    return struck;
}

#define SWEEP_UP_TO(most, call, error) CHECK(sweep_up_to(most, #call, call, error) > 0)
#define SWEEP(call, error) CHECK(sweep_up_to(1000, #call, call, error) > 0)
/* For a call that goro makes only on some kernels, or with some luck. */
#define SWEEP_IF_CALLED(call, error) sweep_up_to(8, #call, call, error)

TEST_ONCE(allocations)
{
    SWEEP(CALL_ALLOCATE, ENOMEM);
}

TEST_ONCE(mappings)
{
    SWEEP(SYS_mmap, ENOMEM);
}

TEST_ONCE(changes_to_mappings)
{
    SWEEP(SYS_mprotect, ENOMEM);
    SWEEP(SYS_munmap, ENOMEM);
    SWEEP(SYS_madvise, ENOMEM);
}

TEST_ONCE(threads)
{
    SWEEP(CALL_PTHREAD_CREATE, EAGAIN);
    SWEEP(SYS_sigaltstack, ENOMEM);
    SWEEP_UP_TO(8, SYS_membarrier, ENOMEM);
}

TEST_ONCE(timers)
{
    SWEEP(SYS_timer_create, EAGAIN);
    SWEEP_UP_TO(8, SYS_timer_settime, EINVAL);
    SWEEP_IF_CALLED(SYS_perf_event_open, EMFILE);
}

TEST_ONCE(descriptors_of_the_runtime)
{
    SWEEP(SYS_epoll_create1, EMFILE);
    SWEEP(SYS_eventfd2, EMFILE);
    SWEEP(SYS_epoll_ctl, ENOSPC);
    SWEEP_UP_TO(12, SYS_ppoll, ENOMEM);
    SWEEP_UP_TO(12, SYS_openat, EMFILE);
    SWEEP_IF_CALLED(SYS_memfd_create, EMFILE);
}

TEST_ONCE(sockets)
{
    SWEEP(SYS_socket, EMFILE);
    SWEEP(SYS_setsockopt, ENOMEM);
    SWEEP(SYS_bind, EADDRINUSE);
    SWEEP(SYS_listen, EADDRINUSE);
    SWEEP(SYS_connect, EADDRNOTAVAIL);
    SWEEP(SYS_accept4, EMFILE);
    SWEEP(SYS_getsockname, ENOBUFS);
    SWEEP(SYS_sendto, ENOBUFS);
    SWEEP(SYS_recvfrom, ENOMEM);
}

TEST_ONCE(memory_for_the_tools)
{
    workload = use_the_tools;
    SWEEP(CALL_ALLOCATE, ENOMEM);
    SWEEP(SYS_mmap, ENOMEM);
    SWEEP(SYS_mprotect, ENOMEM);
}

TEST_ONCE(threads_timers_and_files_for_the_tools)
{
    workload = use_the_tools;
    SWEEP(CALL_PTHREAD_CREATE, EAGAIN);
    SWEEP(SYS_timer_create, EAGAIN);
    SWEEP(SYS_openat, EMFILE);
}
