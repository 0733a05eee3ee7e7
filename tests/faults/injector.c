#include "injector.h"

#include "filter.h"
#include "test.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

#define SHORTAGE_NANOSECONDS 3000000

/* Fixed by injector_start. */
static _Atomic(Fault *) fault;
static int listener;
static sem_t listening;

static atomic_bool stopped;
static atomic_int calls;
static _Atomic int64_t shortage_end;
static atomic_long live_blocks;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool should_fail(int call)
{
    if (!fault || stopped || fault->call != call)
        return false;
    if (++calls != fault->nth)
        return now() < shortage_end;
    fault->struck = true;
    if (fault->lasting)
        shortage_end = now() + SHORTAGE_NANOSECONDS;
    return true;
}

/* Where libc's are installed, unpacking them would be nearly all of each run that has a dump. */
static bool opens_debug_file(const struct seccomp_data *call)
{
    static const char folder[] = "/usr/lib/debug/";
    return fault && fault->hides_debug_files && call->nr == SYS_openat &&
           strncmp((const char *)(uintptr_t)call->args[1], folder, sizeof folder - 1) == 0;
}

/* It starts before the filter is installed, so its own calls are not caught. */
static void *answer_calls(void *unused)
{
    CHECK_EQ(sem_wait(&listening), 0);
    for (;;) {
        struct seccomp_notif request = {0};
        /* Either step fails if a signal takes the caller away; it then calls again. */
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) {
            CHECK(errno == ENOENT || errno == EINTR);
            continue;
        }
        struct seccomp_notif_resp answer = {.id = request.id};
        if (opens_debug_file(&request.data))
            answer.error = -ENOENT;
        else if (should_fail(request.data.nr))
            answer.error = -fault->error;
        else
            answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) != 0)
            CHECK_EQ(errno, ENOENT);
    }
    return unused;
}

static void listen_for(int first, int second)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    CHECK(sem_init(&listening, 0, 0) == 0 && pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
    CHECK_EQ(pthread_create(&thread, NULL, answer_calls, NULL), 0);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
    listener = filter_listen(first, second);
    if (listener < 0)
        test_skip("this kernel or sandbox refuses seccomp notifications");
    CHECK_EQ(sem_post(&listening), 0);
}

void injector_start(Fault *planned)
{
    int hidden = planned->hides_debug_files ? SYS_openat : planned->call;
    if (hidden >= 0)
        listen_for(planned->call >= 0 ? planned->call : hidden, hidden);
    fault = planned; /* only now, or the listener's own thread might be refused */
}

void injector_stop(void)
{
    stopped = true;
}

long injector_live_blocks(void)
{
    return live_blocks;
}

/* Declares the wrapper of a function and the function itself, and begins the wrapper's body. */
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    __attribute__((used)) result __wrap_##name(__VA_ARGS__)

static void *counted(void *block)
{
    if (block)
        live_blocks++;
    else
        errno = ENOMEM;
    return block;
}

WRAP(void *, malloc, size_t size)
{
    return counted(should_fail(CALL_ALLOCATE) ? NULL : __real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return counted(should_fail(CALL_ALLOCATE) ? NULL : __real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    return counted(should_fail(CALL_ALLOCATE) ? NULL : __real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    bool replaces = block != NULL;
    void *resized = counted(should_fail(CALL_ALLOCATE) ? NULL : __real_realloc(block, size));
    live_blocks -= resized && replaces;
    return resized;
}

WRAP(void, free, void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *arg)
{
    if (should_fail(CALL_PTHREAD_CREATE))
        return fault->error;
    return __real_pthread_create(thread, attributes, run, arg);
}

/* libbacktrace would take a fifth of a second in each run to unpack libc's debug information, where
 * that is installed. */
WRAP(int, open, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!strstr(path, "/usr/lib/debug/"))
        return __real_open(path, flags, mode);
    errno = ENOENT;
    return -1;
}
