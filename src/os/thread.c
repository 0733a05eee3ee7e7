#include "os/thread.h"

#include "base/fork.h"
#include "base/time.h"
#include "os/clock.h"
#include "os/inherit.h"
#include "os/sandbox.h"
#include "os/sanitizer/tsan_thread.h"
#include "os/signal.h"
#include "os/syscall.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    THREAD_STACK_ROOM = 512 * 1024,
    LAUNCH_SLOTS = 64,
    RESET_ON_FORK = 1,         /* SCHED_FLAG_RESET_ON_FORK */
    THREAD_ID_LIMIT = 1 << 22, /* the kernel's PID_MAX_LIMIT */
};

#define LARGEST_THREAD_STACK ((size_t)1 << 36)
#define PROMPT_SLICE (100 * MICROSECOND) /* the shortest that the kernel grants */

/* Carries its orders to a new thread. Were they on the heap, its call of free would give it a
 * malloc arena, and might wait for a lock that a preempted goroutine holds. */
typedef struct Launch {
    _Atomic bool taken; /* guards the rest, from os_thread_start until the thread has read it */
    void (*run)(struct Machine *);
    struct Machine *argument;
    bool from_side_thread; /* its creator is the program's, and not the main thread */
} Launch;

static Launch launches[LAUNCH_SLOTS];

/* A bit for each thread id, which only that thread changes. It orders nothing. */
static _Atomic uint64_t own_threads[THREAD_ID_LIMIT / 64];

SURVIVES_FORK static size_t stack_size; /* fixed by os_thread_setup */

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

bool os_thread_is_own(int tid)
{
    return tid > 0 && tid < THREAD_ID_LIMIT && LOAD_RELAXED(&own_threads[tid / 64]) >> tid % 64 & 1;
}

static void toggle_own(int tid)
{
    if (tid < THREAD_ID_LIMIT)
        atomic_fetch_xor_explicit(&own_threads[tid / 64], UINT64_C(1) << tid % 64,
                                  memory_order_relaxed);
}

/* PR_SET_PDEATHSIG fires when the thread that forked ends, so that thread outlives its children. */
static void outlive_children(void)
{
    for (int64_t pause = 10 * MILLISECOND;; pause = time_min(2 * pause, 10 * SECOND)) {
        siginfo_t child;
        long result =
            os_syscall(SYS_waitid, P_ALL, 0, &child, WEXITED | WNOWAIT | __WALL | __WNOTHREAD);
        if (result != 0 && result != -EINTR)
            return;
        os_sleep(pause); /* one has ended, and hides the others until the program reaps it */
    }
}

static void *thread_main(void *slot)
{
    Launch *launch = slot;
    void (*run)(struct Machine *) = launch->run;
    struct Machine *argument = launch->argument;
    bool from_side_thread = launch->from_side_thread;
    launch_release(launch);
    int tid = os_thread_id();
    toggle_own(tid);
    if (from_side_thread)
        os_inherit_from_main();
    if (argument)
        os_rank_below_helpers();
    if (under_tsan())
        tsan_thread_begin();
    run(argument);
    if (under_tsan())
        tsan_thread_end();
    if (argument)
        outlive_children();
    toggle_own(tid);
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

/* glibc takes static thread-local storage out of the stack, with a surplus that only it knows. */
void os_thread_setup(void)
{
    int saved_errno = errno;
    size_t (*smallest_stack)(const pthread_attr_t *) = NULL;
#ifdef __GLIBC__
    *(void **)&smallest_stack = dlsym(RTLD_DEFAULT, "__pthread_get_minstack");
    (void)dlerror();
#endif
    stack_size = THREAD_STACK_ROOM;
    if (smallest_stack) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        stack_size += smallest_stack(&attributes);
        pthread_attr_destroy(&attributes);
    } else {
        dl_iterate_phdr(add_thread_locals, &stack_size);
    }
    errno = saved_errno;
}

static int create_thread(Launch *launch, bool as_helper_of_main)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (as_helper_of_main)
        os_choose_helper_policy(&attributes);
    /* A static program is not told the surplus: there, EINVAL says that it left no stack. */
    int error = EINVAL;
    for (size_t size = stack_size; error == EINVAL && size <= LARGEST_THREAD_STACK; size *= 4) {
        pthread_attr_setstacksize(&attributes, size);
        pthread_t thread;
        error = pthread_create(&thread, &attributes, thread_main, launch);
    }
    pthread_attr_destroy(&attributes);
    return error;
}

int os_thread_start(void (*run)(struct Machine *), struct Machine *argument)
{
    int saved_errno = errno;
    SignalMask mask = os_signal_mask();
    os_signal_block_all(); /* for the thread to inherit */
    int creator = os_thread_id();
    bool from_program = !os_thread_is_own(creator);
    Launch *launch = launch_take();
    launch->run = run;
    launch->argument = argument;
    launch->from_side_thread = from_program && creator != os_syscall(SYS_getpid);
    int error = create_thread(launch, from_program);
    if (error == EPERM && from_program)
        error = create_thread(launch, false);
    if (error)
        launch_release(launch);
    os_signal_set_mask(mask);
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
    if (os_calls_are_filtered() ||
        os_syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling) != 0)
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
