/* goro's threads are invisible to the program. */
#include "support.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

typedef struct Traits {
    int cpus;
    int niceness;
    sigset_t blocked;
} Traits;

static void read_traits(void *out)
{
    Traits *traits = out;
    cpu_set_t cpus;
    CHECK_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    traits->cpus = CPU_COUNT(&cpus);
    traits->niceness = getpriority(PRIO_PROCESS, 0);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &traits->blocked), 0);
}

static Traits traits_of_a_worker(void)
{
    Traits traits;
    goro_wg group = {0};
    CHECK_EQ(goro_wg_go(&group, read_traits, &traits), 0);
    goro_wg_wait(&group);
    return traits;
}

static void pin_this_thread(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
}

static void block_only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &set, NULL), 0);
}

static void *call_first(void *arg)
{
    pin_this_thread();
    block_only(SIGUSR2);
    CHECK_EQ(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1), 0);
    goro_sleep(GORO_MS);
    return arg;
}

TEST_ONCE(workers_take_after_main_and_not_the_first_caller)
{
    block_only(SIGUSR1);
    Traits of_main;
    read_traits(&of_main);
    on_thread(call_first);
    Traits of_worker = traits_of_a_worker();
    CHECK_EQ(of_worker.cpus, of_main.cpus);
    if (setpriority(PRIO_PROCESS, 0, of_main.niceness - 1) == 0) /* it takes a privilege */
        CHECK_EQ(of_worker.niceness, of_main.niceness);
    CHECK(sigismember(&of_worker.blocked, SIGUSR1));
    CHECK(!sigismember(&of_worker.blocked, SIGUSR2));
}

static atomic_int forking_thread;
static int lifeline[2];

/* A worker ends when its goroutine returns locked to it. */
static void fork_and_end_the_thread(void *child)
{
    goro_lock_thread();
    forking_thread = (int)syscall(SYS_gettid);
    int ready[2];
    char byte = 0;
    CHECK_EQ(pipe(ready), 0);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(write(ready[1], &byte, 1) != 1 || read(lifeline[0], &byte, 1) != 1);
    }
    CHECK_EQ(read(ready[0], &byte, 1), 1);
    *(pid_t *)child = pid;
}

static bool thread_lives(int tid)
{
    return syscall(SYS_tgkill, getpid(), tid, 0) == 0;
}

static void only_end_the_thread(void *tid)
{
    goro_lock_thread();
    *(int *)tid = (int)syscall(SYS_gettid);
}

TEST_ONCE(a_worker_outlives_its_children)
{
    CHECK_EQ(pipe(lifeline), 0);
    pid_t child;
    goro_wg group = {0};
    CHECK_EQ(goro_wg_go(&group, fork_and_end_the_thread, &child), 0);
    goro_wg_wait(&group);
    /* Workers that were told to end later have gone, and this one has not. */
    for (int i = 0; i < 5; i++) {
        int childless;
        CHECK_EQ(goro_wg_go(&group, only_end_the_thread, &childless), 0);
        goro_wg_wait(&group);
        AWAIT(!thread_lives(childless));
    }
    CHECK(thread_lives(forking_thread));
    CHECK_EQ(write(lifeline[1], "x", 1), 1);
    CHECK_EQ(exit_code_of(child), 0);
    AWAIT(!thread_lives(forking_thread));
}
