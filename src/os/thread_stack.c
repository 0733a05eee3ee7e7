#include "os/thread_stack.h"

#include "os/syscall.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    UNLIMITED_STACK = 1 << 30, /* what to count on where RLIMIT_STACK allows more */
    ARGUMENTS_MAX = 8 << 20    /* more than the kernel puts above the first frame */
};

static _Thread_local StackRange own_stack SIGNAL_SAFE_TLS;

static StackRange ask_libc(void)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return (StackRange){0};
    void *low = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    return (StackRange){(uintptr_t)low, (uintptr_t)low + size};
}

/* The stack that the process began on, which ends with the program's name. */
static StackRange initial_stack(void)
{
    const char *name = (const char *)getauxval(AT_EXECFN);
    struct rlimit limit;
    if (!name || getrlimit(RLIMIT_STACK, &limit) != 0)
        return (StackRange){0};
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t high = ((uintptr_t)name + strlen(name) + page) & -page;
    uintptr_t size = limit.rlim_cur < UNLIMITED_STACK ? limit.rlim_cur : UNLIMITED_STACK;
    return (StackRange){high - (size & -page), high};
}

/* For the initial stack glibc needs /proc, and musl gives only the part that is mapped so far.
 * After a fork, the first thread of a process may be on any stack. */
static StackRange find_own_stack(void)
{
    StackRange range = ask_libc();
    if (os_syscall(SYS_gettid) != os_syscall(SYS_getpid))
        return range;
    StackRange initial = initial_stack();
    return !range.high || initial.high - range.high < ARGUMENTS_MAX ? initial : range;
}

StackRange os_thread_stack(void)
{
    if (!own_stack.high) {
        int saved_errno = errno;
        own_stack = find_own_stack();
        errno = saved_errno;
    }
    return own_stack;
}

bool os_thread_stack_is_known_to_hold(uintptr_t address)
{
    return stack_range_holds(own_stack, address);
}

StackRange os_thread_signal_stack(void)
{
    stack_t present = {.ss_flags = SS_DISABLE};
    os_syscall(SYS_sigaltstack, NULL, &present);
    if (present.ss_flags & SS_DISABLE)
        return (StackRange){0};
    return (StackRange){(uintptr_t)present.ss_sp, (uintptr_t)present.ss_sp + present.ss_size};
}
