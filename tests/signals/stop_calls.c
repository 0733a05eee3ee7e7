/* World stops and dumps do not cut other goroutines' system calls short. The stops go on until
 * every call has returned, so one whose timeout began again at each stop would hang its test. */
#include "support.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    WAIT_MS = 60,
    WAIT_US = WAIT_MS * 1000,
    WAIT_NS = WAIT_US * 1000,
    LARGE = 2 << 20
};

static const struct timespec wait_time = {.tv_nsec = WAIT_NS};

static struct timespec deadline_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += (time.tv_nsec + WAIT_NS) / GORO_SEC;
    time.tv_nsec = (time.tv_nsec + WAIT_NS) % GORO_SEC;
    return time;
}

static void in_usleep(void)
{
    CHECK_EQ(usleep(WAIT_US), 0);
}

static void in_nanosleep(void)
{
    struct timespec time = wait_time;
    CHECK_EQ(nanosleep(&time, &time), 0);
}

static void in_sleep_until(void)
{
    struct timespec deadline = deadline_on(CLOCK_MONOTONIC);
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL), 0);
}

static void in_poll(void)
{
    CHECK_EQ(poll(&(struct pollfd){.fd = -1}, 1, WAIT_MS), 0);
}

static void in_ppoll(void)
{
    CHECK_EQ(ppoll(NULL, 0, &wait_time, NULL), 0);
}

static void in_select(void)
{
    struct timeval timeout = {.tv_usec = WAIT_US};
    CHECK_EQ(select(0, NULL, NULL, NULL, &timeout), 0);
}

static void in_epoll_wait(void)
{
    CHECK_EQ(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MS), 0);
}

static void in_sem_timedwait(void)
{
    sem_t semaphore;
    struct timespec deadline = deadline_on(CLOCK_REALTIME);
    CHECK_EQ(sem_init(&semaphore, 0, 0), 0);
    CHECK_FAILS(sem_timedwait(&semaphore, &deadline), ETIMEDOUT);
}

static void in_sigtimedwait(void)
{
    sigset_t none;
    sigemptyset(&none);
    CHECK_FAILS(sigtimedwait(&none, NULL, &wait_time), EAGAIN);
}

static void in_timed_recv(void)
{
    int ends[2];
    new_sockets(ends);
    /* The kernel counts this one in ticks, and may end it a tick early. */
    struct timeval timeout = {.tv_usec = 2L * WAIT_US};
    CHECK_EQ(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout), 0);
    CHECK_FAILS(recv(ends[0], &(char){0}, 1, 0), EAGAIN);
}

static void in_short_sleeps(void)
{
    for (int i = 0; i < WAIT_MS * 5; i++)
        CHECK_EQ(usleep(WAIT_US / (WAIT_MS * 5)), 0);
}

static void (*calls[])(void) = {in_usleep,       in_nanosleep,  in_sleep_until, in_poll,
                                in_ppoll,        in_select,     in_epoll_wait,  in_sem_timedwait,
                                in_sigtimedwait, in_timed_recv, in_short_sleeps};

static goro_wg group;

static void wait_in_full(void *arg)
{
    void (**call)(void) = arg;
    int64_t start = goro_now();
    (*call)();
    CHECK_OP(goro_now() - start, >=, WAIT_NS);
}

static void stop_and_start(void)
{
    goro_stop_world();
    goro_start_world();
}

static void ignore_goroutine(const goro_info *info UNUSED, void *arg UNUSED)
{
}

static void list_goroutines(void)
{
    CHECK_OP(goro_list_goroutines(ignore_goroutine, NULL), >=, 0);
}

static void repeat_until_all_end(void (*stop)(void))
{
    while (goro_count() > 0) {
        stop();
        block_for(GORO_MS);
    }
    goro_wg_wait(&group);
}

static void check_every_call(void (*stop)(void))
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        CHECK_EQ(goro_wg_go(&group, wait_in_full, &calls[i]), 0);
    repeat_until_all_end(stop);
}

TEST(stops_leave_every_timeout_as_it_was)
{
    check_every_call(stop_and_start);
}

TEST_ONCE(dumps_leave_every_timeout_as_it_was)
{
    list_goroutines(); /* the first reads symbols */
    check_every_call(list_goroutines);
}

TEST_ONCE(stops_leave_timeouts_alone_after_privileges_are_dropped)
{
    drop_privileges();
    check_every_call(stop_and_start);
}

static int ends[2];
static atomic_int blocked_thread;

static void stop_a_few_times(void)
{
    for (int i = 0; i < 5; i++) {
        await_sleep_of(&blocked_thread);
        stop_and_start();
    }
}

static ssize_t write_plainly(struct iovec *parts, int count UNUSED)
{
    return write(ends[1], parts[0].iov_base, LARGE);
}

static ssize_t write_vector(struct iovec *parts, int count)
{
    return writev(ends[1], parts, count);
}

static ssize_t write_message(struct iovec *parts, int count)
{
    return sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = (unsigned)count}, 0);
}

static ssize_t (*write_parts)(struct iovec *parts, int count);

static void write_all_at_once(void *arg UNUSED)
{
    static unsigned char bytes[LARGE];
    for (size_t i = 0; i < LARGE; i++)
        bytes[i] = (unsigned char)(i % 251);
    struct iovec parts[] = {
        {bytes, 7}, {bytes + 7, LARGE / 2 - 7}, {NULL, 0}, {bytes + LARGE / 2, LARGE / 2}};
    blocked_thread = thread_id();
    CHECK_EQ(write_parts(parts, COUNT_OF(parts)), LARGE);
}

static void read_all_at_once(void *arg UNUSED)
{
    static unsigned char bytes[LARGE];
    CHECK_EQ(recv(ends[0], bytes, LARGE, MSG_WAITALL), LARGE);
    for (size_t i = 0; i < LARGE; i++)
        CHECK_EQ(bytes[i], i % 251);
}

static void write_among_stops(ssize_t (*call)(struct iovec *parts, int count))
{
    write_parts = call;
    new_sockets(ends);
    CHECK_EQ(goro_wg_go(&group, write_all_at_once, NULL), 0);
    stop_a_few_times();
    CHECK_EQ(goro_wg_go(&group, read_all_at_once, NULL), 0);
    repeat_until_all_end(stop_and_start);
}

TEST(a_large_write_is_not_left_short)
{
    write_among_stops(write_plainly);
}

TEST_ONCE(nor_is_writev)
{
    write_among_stops(write_vector);
}

TEST_ONCE(nor_is_sendmsg)
{
    write_among_stops(write_message);
}

static atomic_int woken;

static void poll_then_count(void *arg UNUSED)
{
    struct pollfd wanted = {.fd = ends[0], .events = POLLIN};
    blocked_thread = thread_id();
    CHECK_EQ(poll(&wanted, 1, 1000000), 1);
    CHECK_EQ(wanted.revents, POLLIN);
    woken++;
}

TEST(a_resumed_call_gives_its_result_but_not_during_a_stop)
{
    new_sockets(ends);
    CHECK_EQ(goro_wg_go(&group, poll_then_count, NULL), 0);
    stop_a_few_times();
    goro_stop_world();
    CHECK_EQ(write(ends[1], "x", 1), 1);
    block_for(5 * GORO_MS);
    CHECK_EQ(woken, 0);
    goro_start_world();
    goro_wg_wait(&group);
    CHECK_EQ(woken, 1);
}

static void do_nothing(int number UNUSED)
{
}

static void await_signal(void *arg UNUSED)
{
    blocked_thread = thread_id();
    CHECK_FAILS(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1), EINTR);
}

TEST_ONCE(the_programs_own_signal_still_cuts_the_call)
{
    CHECK(signal(SIGUSR1, do_nothing) != SIG_ERR);
    CHECK_EQ(goro_wg_go(&group, await_signal, NULL), 0);
    stop_a_few_times();
    goro_stop_world();
    CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)blocked_thread, SIGUSR1), 0);
    goro_start_world();
    goro_wg_wait(&group);
}

static void needs_the_kernels_signals(void)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer runs handlers when it chooses");
    if (test_is_emulated())
        test_skip("an emulator sleeps on its own locks, and goro tells calls apart by sleeps");
}

static void await_each_signal(void *rounds)
{
    int poller = epoll_create1(0);
    blocked_thread = thread_id();
    for (; woken < *(const long *)rounds; woken++)
        CHECK_FAILS(epoll_wait(poller, &(struct epoll_event){0}, 1, -1), EINTR);
}

/* The delays sweep over the moment at which the call is made again. */
TEST_ONCE(even_as_the_call_is_resumed)
{
    needs_the_kernels_signals();
    long rounds = test_scaled(1000);
    CHECK(signal(SIGUSR1, do_nothing) != SIG_ERR);
    CHECK_EQ(goro_wg_go(&group, await_each_signal, &rounds), 0);
    for (long round = 0; round < rounds; round++) {
        await_call_of(&blocked_thread);
        goro_stop_world();
        goro_start_world();
        for (int64_t until = goro_now() + round % 100 * GORO_US / 2; goro_now() < until;)
            continue;
        CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)blocked_thread, SIGUSR1), 0);
        AWAIT(woken > round);
    }
    goro_wg_wait(&group);
}

static atomic_bool handling;

static void return_with_sigurg_pending(int number UNUSED)
{
    handling = true;
    for (sigset_t pending; sigpending(&pending) == 0 && !sigismember(&pending, SIGURG);)
        (void)poll(NULL, 0, 1);
}

static void write_until_signal(void *arg UNUSED)
{
    static const char bytes[LARGE];
    blocked_thread = thread_id();
    ssize_t written = write(ends[1], bytes, LARGE);
    CHECK(written > 0 && written < LARGE);
}

static void signal_then_stop(void (*wait)(void *), bool resumed)
{
    new_sockets(ends);
    blocked_thread = 0;
    handling = false;
    CHECK_EQ(goro_wg_go(&group, wait, NULL), 0);
    if (resumed)
        stop_a_few_times();
    await_call_of(&blocked_thread);
    CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)blocked_thread, SIGUSR1), 0);
    AWAIT(handling);
    stop_and_start();
    goro_wg_wait(&group);
}

TEST_ONCE(even_if_a_stop_comes_during_its_handler)
{
    needs_the_kernels_signals();
    struct sigaction action = {.sa_handler = return_with_sigurg_pending};
    sigfillset(&action.sa_mask);
    CHECK_EQ(sigaction(SIGUSR1, &action, NULL), 0);
    for (int resumed = 0; resumed <= 1; resumed++) {
        signal_then_stop(await_signal, resumed);
        signal_then_stop(write_until_signal, resumed);
    }
}

static void await_signal_then_data(void *arg UNUSED)
{
    static volatile int rounds = 2; /* so that both calls are made from one place */
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK_EQ(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event), 0);
    blocked_thread = thread_id();
    for (; woken < rounds; woken++)
        CHECK_EQ(epoll_wait(poller, &event, 1, -1), woken ? 1 : -1);
}

TEST_ONCE(but_not_the_next_call_from_that_place)
{
    new_sockets(ends);
    CHECK(signal(SIGUSR1, do_nothing) != SIG_ERR);
    CHECK_EQ(goro_wg_go(&group, await_signal_then_data, NULL), 0);
    await_call_of(&blocked_thread);
    CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)blocked_thread, SIGUSR1), 0);
    AWAIT(woken);
    stop_a_few_times();
    CHECK_EQ(write(ends[1], "x", 1), 1);
    goro_wg_wait(&group);
}

static sigjmp_buf landing;
static atomic_long progress;
static atomic_bool finishing;

static void jump_out(int number UNUSED)
{
    siglongjmp(landing, 1);
}

static void pause_then_spin(void *arg UNUSED)
{
    if (!sigsetjmp(landing, 1)) {
        blocked_thread = thread_id();
        pause();
        test_fail(__FILE__, __LINE__, "pause has returned");
    }
    while (!finishing)
        progress++;
}

TEST_ONCE(a_handler_may_jump_out_of_a_resumed_call)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer cannot follow a jump out of two handlers");
    CHECK(signal(SIGUSR1, jump_out) != SIG_ERR);
    CHECK_EQ(goro_wg_go(&group, pause_then_spin, NULL), 0);
    stop_a_few_times();
    CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)blocked_thread, SIGUSR1), 0);
    AWAIT(progress > 0);
    goro_stop_world();
    long before = progress;
    block_for(2 * GORO_MS);
    CHECK_EQ(progress, before);
    goro_start_world();
    finishing = true;
    goro_wg_wait(&group);
}
