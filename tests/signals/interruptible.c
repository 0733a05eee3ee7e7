/* goro_interruptible_begin and _end. A call that is not interrupted hangs its test. */
#include "support.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>

#define LONG_SECONDS 1000

static int ends[2];
static char byte;

/* Each blocks for good, and returns -1 if it fails. */
static long in_read(void)
{
    return read(ends[0], &byte, 1);
}

static long in_readv(void)
{
    return readv(ends[0], &(struct iovec){&byte, 1}, 1);
}

static long in_timed_recv(void)
{
    struct timeval timeout = {.tv_sec = LONG_SECONDS};
    CHECK_EQ(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout), 0);
    return recv(ends[0], &byte, 1, 0);
}

static long in_fgets(void)
{
    char line[8];
    FILE *file = fdopen(dup(ends[0]), "r");
    long result = fgets(line, sizeof line, file) ? 0 : -1;
    int error = errno;
    (void)fclose(file);
    errno = error;
    return result;
}

static long in_write(void)
{
    (void)fill_socket(ends[0]);
    return write(ends[0], "x", 1);
}

static int bind_anywhere(int type, struct sockaddr_un *address, socklen_t *size)
{
    int fd = socket(AF_UNIX, type, 0);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    CHECK_EQ(bind(fd, (struct sockaddr *)address, sizeof address->sun_family), 0);
    *size = sizeof *address;
    CHECK_EQ(getsockname(fd, (struct sockaddr *)address, size), 0);
    return fd;
}

static long in_accept(void)
{
    struct sockaddr_un address;
    socklen_t size;
    int listener = bind_anywhere(SOCK_STREAM, &address, &size);
    CHECK_EQ(listen(listener, 0), 0);
    return accept(listener, NULL, NULL);
}

static long in_connect(void)
{
    struct sockaddr_un address;
    socklen_t size;
    CHECK_EQ(listen(bind_anywhere(SOCK_STREAM, &address, &size), 0), 0);
    int flags = SOCK_STREAM | SOCK_NONBLOCK;
    while (connect(socket(AF_UNIX, flags, 0), (struct sockaddr *)&address, size) == 0) {
    }
    return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, size);
}

/* poll says that such a socket is ready, though the receiver is full. */
static long in_sendto(void)
{
    struct sockaddr_un address;
    socklen_t size;
    (void)bind_anywhere(SOCK_DGRAM, &address, &size);
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    while (sendto(fd, "x", 1, MSG_DONTWAIT, (struct sockaddr *)&address, size) == 1) {
    }
    return sendto(fd, "x", 1, 0, (struct sockaddr *)&address, size);
}

static long in_poll(void)
{
    return poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, LONG_SECONDS * 1000);
}

static long in_select(void)
{
    return select(0, NULL, NULL, NULL, NULL);
}

static long in_epoll_wait(void)
{
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
}

static long in_sleep(void)
{
    return sleep(LONG_SECONDS) > 0 ? -1 : 0;
}

static long in_raw_nanosleep(void)
{
    return syscall(SYS_nanosleep, &(struct timespec){.tv_sec = LONG_SECONDS}, NULL, 0L, 0L, 0L, 0L);
}

static long in_marked_read(void)
{
    goro_block_begin();
    long result = in_read();
    goro_block_end();
    return result;
}

static long (*const calls[])(void) = {
    in_read,   in_readv, in_timed_recv, in_fgets,      in_write, in_accept,        in_connect,
    in_sendto, in_poll,  in_select,     in_epoll_wait, in_sleep, in_raw_nanosleep, in_marked_read};

static atomic_int blocked_thread;

static void cancel_once_blocked(void *scope)
{
    await_sleep_of(&blocked_thread);
    blocked_thread = 0;
    goro_scope_cancel(scope);
}

static void check_interrupted(long (*call)(void), int64_t timeout)
{
    new_sockets(ends);
    goro_wg canceller = {0};
    goro_scope scope;
    goro_scope_begin(&scope, timeout);
    if (timeout == GORO_FOREVER)
        goro_wg_go(&canceller, cancel_once_blocked, &scope);
    goro_interruptible_begin();
    blocked_thread = timeout == GORO_FOREVER ? thread_id() : 0;
    CHECK_FAILS(call(), timeout == GORO_FOREVER ? ECANCELED : ETIMEDOUT);
    goro_interruptible_end();
    CHECK_EQ(goro_scope_end(&scope), timeout == GORO_FOREVER ? 0 : -ETIMEDOUT);
    goro_wg_wait(&canceller);
    close(ends[0]);
    close(ends[1]);
}

static int interrupt_every_call(void *arg UNUSED)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        check_interrupted(calls[i], 0);
        check_interrupted(calls[i], GORO_MS);
        check_interrupted(calls[i], GORO_FOREVER);
    }
    return 0;
}

TEST(every_waiting_call_fails_in_a_goroutine)
{
    IN_GOROUTINE(interrupt_every_call);
}

TEST_ONCE(every_waiting_call_fails_on_a_thread_that_blocks_signals)
{
    sigset_t all;
    sigfillset(&all);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &all, NULL), 0);
    interrupt_every_call(NULL);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &all), 0);
    CHECK(sigismember(&all, SIGURG));
}

TEST_ONCE(every_waiting_call_fails_after_privileges_are_dropped)
{
    drop_privileges();
    IN_GOROUTINE(interrupt_every_call);
}

static goro_scope expired;

static void begin_expired(void)
{
    goro_scope_begin(&expired, 0);
    goro_interruptible_begin();
}

static int end_expired(void)
{
    goro_interruptible_end();
    return goro_scope_end(&expired);
}

enum {
    LARGE = 4 << 20
};
static char large[LARGE];

TEST(bytes_that_were_moved_are_reported)
{
    new_sockets(ends);
    begin_expired();
    ssize_t sent = write(ends[0], large, LARGE);
    CHECK_OP(sent, >, 0);
    CHECK_OP(sent, <, LARGE);
    CHECK_EQ(recv(ends[1], large, LARGE, MSG_WAITALL), sent);
    CHECK_EQ(end_expired(), -ETIMEDOUT);
}

TEST_ONCE(calls_that_need_not_wait_never_fail)
{
    new_sockets(ends);
    int file = new_file();
    begin_expired();
    for (long round = test_scaled(20000); round > 0; round--) {
        CHECK_EQ(write(file, "x", 1), 1);
        CHECK_EQ(poll(NULL, 0, 0), 0);
        CHECK_FAILS(recv(ends[0], &byte, 1, MSG_DONTWAIT), EAGAIN);
    }
    CHECK_EQ(end_expired(), 0);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t semaphore;
static atomic_int stage;

static void await_wait(int expected_stage)
{
    AWAIT(stage == expected_stage);
    await_sleep_of(&blocked_thread);
    block_for(5 * GORO_MS);
}

static void *release_each_in_turn(void *arg UNUSED)
{
    CHECK_EQ(pthread_mutex_lock(&mutex), 0);
    stage = 1;
    await_wait(2);
    CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
    await_wait(3);
    CHECK_EQ(sem_post(&semaphore), 0);
    await_wait(4);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    return NULL;
}

TEST_ONCE(locks_and_waits_for_a_child_never_fail)
{
    new_sockets(ends);
    pid_t child = fork();
    if (child == 0)
        _exit(read(ends[0], &byte, 1) == 1 ? 7 : 1);
    CHECK_EQ(sem_init(&semaphore, 0, 0), 0);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, release_each_in_turn, NULL), 0);
    AWAIT(stage == 1);
    struct timespec far = {.tv_sec = time(NULL) + LONG_SECONDS};
    blocked_thread = thread_id();
    begin_expired();
    stage = 2;
    CHECK_EQ(pthread_mutex_lock(&mutex), 0);
    CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
    stage = 3;
    CHECK_EQ(sem_timedwait(&semaphore, &far), 0);
    stage = 4;
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(WEXITSTATUS(status), 7);
    CHECK_FAILS(in_select(), ETIMEDOUT);
    CHECK_EQ(end_expired(), -ETIMEDOUT);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static int race_with_the_end(void *arg UNUSED)
{
    for (long round = 0; round < test_scaled(400); round++) {
        goro_scope scope;
        goro_scope_begin(&scope, round % 40 * 5 * GORO_US);
        goro_interruptible_begin();
        if (usleep(100) != 0)
            CHECK_EQ(errno, ETIMEDOUT);
        goro_interruptible_end();
        CHECK_EQ(usleep(150), 0);
        (void)goro_scope_end(&scope);
    }
    return 0;
}

TEST(an_interruption_never_lands_on_a_later_call)
{
    goro_scope all;
    goro_scope_begin(&all, GORO_FOREVER);
    for (int i = 0; i < 3; i++)
        CHECK_EQ(goro_scope_go(&all, race_with_the_end, NULL), 0);
    CHECK_EQ(goro_scope_end(&all), 0);
}

static int change_scopes(void *arg UNUSED)
{
    goro_scope inner;
    goro_interruptible_begin();
    CHECK_EQ(usleep(2000), 0);
    begin_expired();
    CHECK_FAILS(in_select(), ETIMEDOUT);
    goro_scope_begin_shielded(&inner, GORO_FOREVER);
    CHECK_EQ(usleep(3000), 0);
    CHECK_EQ(goro_scope_end(&inner), 0);
    goro_interruptible_end();
    CHECK_FAILS(in_select(), ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&expired), -ETIMEDOUT);
    CHECK_EQ(usleep(3000), 0);
    goro_interruptible_end();
    return 0;
}

TEST(pairs_nest_and_follow_the_innermost_scope)
{
    IN_GOROUTINE(change_scopes);
}

static void finish_group(void *group)
{
    goro_sleep(3 * GORO_MS);
    goro_wg_done(group);
}

static int wait_in_goro_first(void *arg UNUSED)
{
    goro_wg group = {0};
    goro_wg_add(&group, 1);
    begin_expired();
    int thread = thread_id();
    CHECK_EQ(goro_go(finish_group, &group), 0);
    goro_wg_wait(&group);
    CHECK_EQ(thread_id(), thread);
    CHECK_FAILS(in_select(), ETIMEDOUT);
    CHECK_EQ(end_expired(), -ETIMEDOUT);
    return 0;
}

TEST(a_call_fails_after_a_wait_in_goro)
{
    IN_GOROUTINE(wait_in_goro_first);
}

TEST_ONCE(a_catching_scope_ends_the_pairs_that_a_longjmp_skipped)
{
    static goro_scope catching;
    static jmp_buf landing;
    goro_interruptible_begin();
    goro_scope_begin_catching(&catching, GORO_FOREVER);
    if (!setjmp(landing)) {
        begin_expired();
        longjmp(landing, 1);
    }
    CHECK_EQ(goro_scope_end(&catching), 0);
    goro_scope_begin(&expired, 0);
    CHECK_FAILS(in_select(), ETIMEDOUT);
    goro_interruptible_end();
    CHECK_EQ(usleep(3000), 0);
    CHECK_EQ(goro_scope_end(&expired), -ETIMEDOUT);
}

static int return_inside(void *arg UNUSED)
{
    goro_interruptible_begin();
    return 0;
}

static void return_inside_a_goroutine(void)
{
    IN_GOROUTINE(return_inside);
}

TEST_ONCE(misuse_is_fatal)
{
    CHECK_FATAL(goro_interruptible_end, "without goro_interruptible_begin");
    CHECK_FATAL(return_inside_a_goroutine, "returned between goro_interruptible_begin");
}
