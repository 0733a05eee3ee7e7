/* fork and exit. */
#include "support.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static int wait_for(pid_t child)
{
    int status;
    CHECK_OP(child, >, 0);
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

static void check_children_block_no_signal(void)
{
    pid_t child = fork();
    if (child == 0) {
        sigset_t blocked;
        CHECK_EQ(sigprocmask(SIG_BLOCK, NULL, &blocked), 0);
        for (int number = 1; number <= SIGRTMAX; number++)
            CHECK(sigismember(&blocked, number) != 1);
        /* The way from fork to exec may be long, and may use errno. */
        burn(15 * GORO_MS);
        CHECK(close(-1) < 0 && errno == EBADF);
        _exit(0);
    }
    CHECK_EQ(wait_for(child), 0);

    /* posix_spawn runs no fork handler that could put things right. */
    char *command[] = {"grep", "-q", "^SigBlk:.0*$", "/proc/self/status", NULL};
    CHECK_EQ(posix_spawnp(&child, command[0], NULL, NULL, command, environ), 0);
    CHECK_EQ(wait_for(child), 0);
}

static void fork_after_preemption(void *done)
{
    for (uint64_t enough = stats_now().preemptions + 4; stats_now().preemptions < enough;)
        burn(GORO_MS);
    check_children_block_no_signal();
    goro_block_begin();
    check_children_block_no_signal();
    goro_block_end();
    *(atomic_bool *)done = true;
}

TEST_ONCE(a_child_inherits_no_blocked_signal)
{
    sigset_t none;
    sigemptyset(&none);
    CHECK_EQ(sigprocmask(SIG_SETMASK, &none, NULL), 0);
    set_procs(1);
    atomic_bool done = false;
    start_with(spinner, NULL, GORO_MIGRATE);
    start(fork_after_preemption, &done);
    AWAIT(done);
    check_children_block_no_signal();
    finish_all();
}

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool held, wanted;

static void hold_until_wanted(void *arg UNUSED)
{
    CHECK_EQ(pthread_mutex_lock(&library_lock), 0);
    held = true;
    SPIN_UNTIL(wanted);
    burn(25 * GORO_MS); /* it needs more than one more slice */
    CHECK_EQ(pthread_mutex_unlock(&library_lock), 0);
}

static void need_the_lock(void)
{
    wanted = true;
    CHECK_EQ(pthread_mutex_lock(&library_lock), 0);
    CHECK_EQ(pthread_mutex_unlock(&library_lock), 0);
    CHECK_EQ(write(STDOUT_FILENO, "handler ran\n", 12), 12);
}

static void (*ending)(void);

/* With one P, the holder is preempted whenever this goroutine runs. */
static int end_beside_a_holder(void *arg UNUSED)
{
    start(hold_until_wanted, NULL);
    start(spinner, NULL);
    AWAIT(held);
    ending();
    return 0;
}

static void fork_once(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK_EQ(wait_for(child), 0);
}

static void fork_with_a_handler(void)
{
    CHECK_EQ(pthread_atfork(need_the_lock, NULL, NULL), 0);
    ending = fork_once;
    IN_GOROUTINE(end_beside_a_holder);
}

TEST_ONCE(a_fork_handler_gets_a_preempted_goroutines_lock)
{
    set_procs(1);
    CHECK_CONTAINS(output_of(fork_with_a_handler), "handler ran");
}

static void exit_now(void)
{
    exit(0);
}

static void end_with_a_handler(void)
{
    CHECK_EQ(atexit(need_the_lock), 0); /* before goro starts, so after any handler of goro's */
    IN_GOROUTINE(end_beside_a_holder);
}

TEST_ONCE(an_exit_handler_gets_a_preempted_goroutines_lock)
{
    set_procs(1);
    ending = exit_now;
    CHECK_CONTAINS(output_of(end_with_a_handler), "handler ran");
    ending = goro_yield; /* main returns */
    CHECK_CONTAINS(output_of(end_with_a_handler), "handler ran");
}

static atomic_int stuck;

static void spin_disabled(void *arg)
{
    goro_preempt_disable();
    stuck++;
    spinner(arg);
}

static void block_for_ever(void *arg UNUSED)
{
    stuck++;
    block_for(3600 * GORO_SEC);
}

static void sleep_for_ever(void *arg UNUSED)
{
    goro_lock_thread();
    stuck++;
    goro_sleep(GORO_FOREVER);
}

static void leave_stuck_goroutines(void)
{
    start(block_for_ever, NULL);
    start(sleep_for_ever, NULL);
    AWAIT(stuck == 2); /* or they might be queued behind spin_disabled */
    start(spinner, NULL);
    start(spin_disabled, NULL);
    AWAIT(stuck == 3);
}

static int exit_from_goroutine(void *arg UNUSED)
{
    leave_stuck_goroutines();
    exit(7);
}

static void exit_under_main(void)
{
    IN_GOROUTINE(exit_from_goroutine);
}

TEST_ONCE(exit_waits_for_no_goroutine)
{
    set_procs(2);
    CHECK_EQ(strlen(output_of(leave_stuck_goroutines)), 0);
    TestChild child = test_child(exit_under_main, 30000);
    CHECK(WIFEXITED(child.status));
    CHECK_EQ(WEXITSTATUS(child.status), 7);
}
