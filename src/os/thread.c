#include "os/thread.h"

#include "base/time.h"
#include "os/clock.h"
#include "os/sanitizer/tsan_thread.h"
#include "os/signal.h"
#include "os/syscall.h"

#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

enum {
    THREAD_STACK_ROOM = 512 * 1024,
    LAUNCH_SLOTS = 64,
    RESET_ON_FORK = 1, /* SCHED_FLAG_RESET_ON_FORK */
};

#define PROMPT_SLICE (100 * MICROSECOND) /* the shortest that the kernel grants */

/* Carries two words to a new thread. Were they on the heap, its call of free would give it a malloc
 * arena, and might wait for a lock that a preempted goroutine holds. */
typedef struct Launch {
    _Atomic bool taken; /* guards the rest, from os_thread_start until the thread has read it */
    void (*run)(struct Machine *);
    struct Machine *argument;
} Launch;

static Launch launches[LAUNCH_SLOTS];

static Launch *launch_take(void)
{
    for (;;) {
        for (size_t i = 0; i < COUNT_OF(launches); i++) {
            /* Acquire: pairs with launch_release. */
            if (!atomic_exchange_explicit(&launches[i].taken, true, memory_order_acquire))
                return &launches[i];
        }
        /* Each is held by a thread that needs nothing but a CPU to let go of it. */
        os_sleep(100 * MICROSECOND);
    }
}

static void launch_release(Launch *launch)
{
    /* Release: pairs with launch_take. */
    STORE_RELEASE(&launch->taken, false);
}

static void *thread_main(void *slot)
{
    Launch *launch = slot;
    void (*run)(struct Machine *) = launch->run;
    struct Machine *argument = launch->argument;
    launch_release(launch);
    if (under_tsan())
        tsan_thread_begin();
    run(argument);
    if (under_tsan())
        tsan_thread_end();
    return NULL;
}

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_TLS)
            *(size_t *)total += segment->p_memsz + segment->p_align;
    }
    return 0;
}

/* glibc takes static thread-local storage out of the stack. Its size is fixed at start-up. */
static size_t thread_stack_size(void)
{
    static _Atomic size_t known; /* any writer's value will do */
    size_t size = LOAD_RELAXED(&known);
    if (!size) {
        size = THREAD_STACK_ROOM;
        dl_iterate_phdr(add_thread_locals, &size);
        STORE_RELAXED(&known, size);
    }
    return size;
}

int os_thread_start(void (*run)(struct Machine *), struct Machine *argument)
{
    int saved_errno = errno;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, thread_stack_size());

    SignalMask mask = os_signal_mask();
    os_signal_block_all(); /* for the thread to inherit */
    Launch *launch = launch_take();
    launch->run = run;
    launch->argument = argument;
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, thread_main, launch);
    if (error)
        launch_release(launch);
    os_signal_set_mask(mask);

    pthread_attr_destroy(&attributes);
    errno = saved_errno;
    return -error;
}

int os_thread_id(void)
{
    return (int)os_syscall(SYS_gettid);
}

void os_thread_yield(void)
{
    os_syscall(SYS_sched_yield);
}

int os_thread_cpu(void)
{
    /* Through libc, which seldom needs a system call for it. */
    int saved_errno = errno;
    int cpu = sched_getcpu();
    errno = saved_errno;
    return cpu;
}

void os_thread_set_name(const char *name)
{
    os_syscall(SYS_prctl, PR_SET_NAME, name);
}

/* The first version of the kernel's struct sched_attr. */
typedef struct Scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice; /* 0: the usual; fair policies heed it since Linux 6.12 */
    uint64_t deadline;
    uint64_t period;
} Scheduling;

void os_thread_set_prompt(void)
{
    Scheduling scheduling = {0};
    if (os_syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling) != 0)
        return;
    if (scheduling.policy != SCHED_OTHER && scheduling.policy != SCHED_BATCH)
        return;
    scheduling.size = sizeof scheduling;
    scheduling.slice = PROMPT_SLICE;
    scheduling.flags = RESET_ON_FORK;
    os_syscall(SYS_sched_setattr, 0, &scheduling);
}

void os_thread_set_punctual(void)
{
    os_syscall(SYS_prctl, PR_SET_TIMERSLACK, 1); /* 0 would mean the default */
}
