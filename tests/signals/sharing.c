/* goro keeps SIGURG and SIGSEGV working for itself and for the program, whoever comes first. */
#include "support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>

static atomic_int caught;
static atomic_long progress;
static atomic_bool finishing;

static void count_signal(int number UNUSED)
{
    caught++;
}

static void spin(void *arg UNUSED)
{
    while (!finishing)
        progress++;
}

static void nap(void *arg UNUSED)
{
    goro_sleep(GORO_MS);
}

/* Each step needs a signal of goro's, and hangs without. */
static void check_goro_has_sigurg(void)
{
    goro_wg spinner = {0};
    goro_wg napper = {0};
    goro_maxprocs(1);
    finishing = false;
    progress = 0;
    CHECK_EQ(goro_wg_go(&spinner, spin, NULL), 0);
    AWAIT(progress > 0);
    goro_stop_world();
    goro_start_world();
    CHECK_EQ(goro_wg_go(&napper, nap, NULL), 0);
    goro_wg_wait(&napper);
    finishing = true;
    goro_wg_wait(&spinner);
}

static void needs_passing_on(void)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer has room for one handler of a signal, and goro needs it");
}

static void check_both_have_sigurg(void)
{
    needs_passing_on();
    check_goro_has_sigurg();
    CHECK_EQ(caught, 0);
    CHECK_EQ(raise(SIGURG), 0);
    CHECK_EQ(caught, 1);
}

TEST_ONCE(an_earlier_handler_gets_only_its_own_signals)
{
    CHECK(signal(SIGURG, count_signal) != SIG_ERR);
    check_both_have_sigurg();
}

TEST_ONCE(a_later_handler_gets_only_its_own_signals)
{
    goro_sleep(GORO_US);
    CHECK(signal(SIGURG, count_signal) == SIG_DFL || test_is_under_tsan());
    check_both_have_sigurg();
}

static struct sigaction replaced;

static void count_and_chain(int number, siginfo_t *info, void *context)
{
    caught++;
    replaced.sa_sigaction(number, info, context);
}

TEST_ONCE(a_library_may_bypass_the_wrappers_and_call_the_handler_that_it_replaced)
{
    int (*libcs)(int, const struct sigaction *, struct sigaction *);
    void *symbol = dlsym(RTLD_DEFAULT, "__sigaction");
    if (!symbol)
        test_skip("this libc has only one name for sigaction");
    memcpy(&libcs, &symbol, sizeof libcs);
    goro_sleep(GORO_US);
    struct sigaction action = {.sa_sigaction = count_and_chain, .sa_flags = SA_SIGINFO};
    CHECK_EQ(libcs(SIGURG, &action, &replaced), 0);
    check_both_have_sigurg();
}

TEST_ONCE(a_daemon_may_reset_every_signal)
{
    goro_sleep(GORO_US);
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    check_goro_has_sigurg();
}

TEST_ONCE(urgent_data_on_a_socket_reaches_the_program)
{
    needs_passing_on();
    goro_sleep(GORO_US);
    CHECK(signal(SIGURG, count_signal) != SIG_ERR);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int sender = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(bind(listener, (struct sockaddr *)&address, size), 0);
    CHECK_EQ(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    CHECK_EQ(listen(listener, 1), 0);
    CHECK_EQ(connect(sender, (struct sockaddr *)&address, size), 0);
    CHECK_EQ(fcntl(accept(listener, NULL, NULL), F_SETOWN, getpid()), 0);
    CHECK_EQ(send(sender, "!", 1, MSG_OOB), 1);
    AWAIT(caught);
}

static void exit_seven(int number UNUSED)
{
    _exit(7);
}

static volatile bool for_ever = true;

/* The index varies, or Clang would shrink the frame, and ThreadSanitizer's own stack of 65,536
 * calls would overflow first. */
static NOINLINE int recurse(int depth)
{
    volatile char frame[1024];
    frame[depth % 1024] = (char)depth;
    return for_ever ? recurse(depth + 1) + frame[depth % 1024] : 0;
}

static int overflow_with_late_handler(void *arg UNUSED)
{
    static char small_stack[8192];
    CHECK_EQ(sigaltstack(&(stack_t){.ss_sp = small_stack, .ss_size = sizeof small_stack}, NULL), 0);
    CHECK(signal(SIGSEGV, exit_seven) != SIG_ERR);
    return recurse(0);
}

static void overflow(void)
{
    IN_GOROUTINE(overflow_with_late_handler);
}

static int overflow_after_a_handler_has_gone(void *arg UNUSED)
{
    static char large_stack[1 << 20];
    CHECK_EQ(sigaltstack(&(stack_t){.ss_sp = large_stack, .ss_size = sizeof large_stack}, NULL), 0);
    CHECK_EQ(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), 0);
    return recurse(0);
}

static void overflow_later(void)
{
    IN_GOROUTINE(overflow_after_a_handler_has_gone);
}

static int borrow_a_signal_stack(void *arg UNUSED)
{
    char brief[16384];
    stack_t old;
    CHECK_EQ(sigaltstack(&(stack_t){.ss_sp = brief, .ss_size = sizeof brief}, &old), 0);
    return sigaltstack(&old, NULL);
}

TEST_ONCE(a_crash_handler_may_take_its_signal_stack_away)
{
    CHECK_FATAL(overflow_later, "overflow");
    stack_t before, after;
    CHECK_EQ(sigaltstack(NULL, &before), 0);
    IN_GOROUTINE(borrow_a_signal_stack);
    CHECK_EQ(sigaltstack(NULL, &after), 0);
    CHECK(after.ss_sp == before.ss_sp && after.ss_flags == before.ss_flags);
}

static int check_signal_stack(void *arg UNUSED)
{
    enum {
        KERNELS_FRAME = 51 /* AT_MINSIGSTKSZ */
    };
    stack_t present;
    CHECK_EQ(sigaltstack(NULL, &present), 0);
    CHECK_OP(present.ss_size, >=, (128 << 10) + getauxval(KERNELS_FRAME));
    return 0;
}

TEST_ONCE(a_handler_has_its_room_besides_the_kernels_frame)
{
    IN_GOROUTINE(check_signal_stack);
}

static int fault_with_late_handler(void *nowhere)
{
    CHECK(signal(SIGSEGV, exit_seven) != SIG_ERR);
    return *((volatile int *)nowhere + 64);
}

static void fault(void)
{
    CHECK_EQ(goro_main(fault_with_late_handler, (void *)64), 0);
}

TEST_ONCE(a_late_crash_handler_gets_every_fault_but_an_overflow)
{
    CHECK_FATAL(overflow, "overflow");
    TestChild child = test_child(fault, 50000);
    CHECK(WIFEXITED(child.status));
    CHECK_EQ(WEXITSTATUS(child.status), 7);
}

TEST_ONCE(a_forked_child_has_the_programs_dispositions)
{
    needs_passing_on();
    goro_chan *notices = goro_chan_new(sizeof(int), 1);
    CHECK_EQ(goro_signal_notify(notices, SIGUSR1), 0);
    CHECK(signal(SIGURG, count_signal) != SIG_ERR);
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQ(raise(SIGURG), 0);
        CHECK_EQ(caught, 1);
        CHECK_EQ(raise(SIGUSR1), 0);
        _exit(1);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    goro_signal_stop(notices);
    goro_chan_unref(notices);
}

static int abort_now(void *arg UNUSED)
{
    abort();
}

static void abort_as_first_process(void)
{
    if (unshare(CLONE_NEWPID) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
        _exit(77);
    pid_t child = fork();
    if (child == 0)
        IN_GOROUTINE(abort_now);
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(status != 0);
    _exit(0);
}

TEST_ONCE(an_abort_as_pid_1_is_not_reported_as_a_fault)
{
    if (test_is_slow())
        test_skip("sanitizers and emulators handle an abort themselves");
    TestChild child = test_child(abort_as_first_process, 50000);
    if (WIFEXITED(child.status) && WEXITSTATUS(child.status) == 77)
        test_skip("this process may not make a PID namespace");
    CHECK_EQ(child.status, 0);
    CHECK_EQ(occurrences(child.output, "SIGSEGV"), 0);
}
