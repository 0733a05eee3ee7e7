/* Joins the Boehm collector to goro.
 *
 * Boehm stops each thread with a signal and scans the thread's stack, where no goroutine lives. So
 * a thread that runs goroutines is registered, to get its free lists, and then stays inside
 * GC_do_blocking, where Boehm leaves it alone. goro stops those threads and finds their roots;
 * Boehm still does both for plain threads.
 *
 * goro's stop comes first and ends last, since a goroutine on its way to stopping may need a plain
 * thread to leave the runtime. Boehm's signal then finds a thread that is
 *
 * - on its way into or out of GC_do_blocking: it is outside the runtime, and answers as any other;
 * - plain, and at work inside the runtime: it answers as it leaves or sleeps, so none is suspended
 *   with one of goro's locks;
 * - plain, on an added stack, running or waiting: it answers from its own stack (suspend.c). */
#include "glue.h"

#include <goro/collect.h>
#include <goro/gc.h>

#include <gc/gc_mark.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* This file opens signals and blocks on behalf of whole threads. */
#undef pthread_sigmask
#undef GC_do_blocking

/* For pacing: a range costs about as much to reach as this many bytes do to scan. */
enum {
    RANGE_COST = 512
};

/* A thread's stay inside GC_do_blocking. */
typedef struct Stay {
    void (*run)(void *);
    void *arg;
    sigset_t mask;               /* the one that the thread came with */
    struct GC_stack_base bottom; /* of its own stack */
    char *live_from;             /* where the live part of that stack begins */
} Stay;

/* The model matters: the general one may call malloc, whose lock a frozen goroutine may hold. */
static _Thread_local Stay *current_stay __attribute__((tls_model("initial-exec")));

/* Fixed by goro_gc_init. */
static GC_push_other_roots_proc push_thread_stacks;
static GC_on_collection_event_proc earlier_listener;

/* Under Boehm's allocation lock. */
static bool frozen;
static size_t program_min_bytes; /* what the program gave GC_set_min_bytes_allocd */
static size_t our_min_bytes;     /* what we last gave it */

bool goro_gc_runs_goroutines(void)
{
    return current_stay;
}

static _Noreturn void fail(const char *why)
{
    (void)fprintf(stderr, "goro: fatal: %s\n", why);
    abort();
}

static void call_on_own_stack(void (*fn)(void *), void *arg)
{
    if (goro_call_suspended(fn, arg) != 0)
        fail("a signal handler has called goro_main or the Boehm collector");
}

/* Outside GC_do_blocking a registered thread must answer Boehm's signals. Incremental collection
 * may also take faults, to learn which pages are written. */
static void open_signals(sigset_t *old_mask)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, GC_get_suspend_signal());
    sigaddset(&signals, GC_get_thr_restart_signal());
    sigaddset(&signals, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &signals, old_mask);
}

static void *GC_CALLBACK run_blocked(void *arg)
{
    Stay *stay = arg;
    stay->live_from = __builtin_frame_address(0);
    current_stay = stay;
    pthread_sigmask(SIG_SETMASK, &stay->mask, NULL);
    stay->run(stay->arg);
    open_signals(&stay->mask);
    current_stay = NULL;
    return NULL;
}

static void *GC_CALLBACK run_registered(struct GC_stack_base *base, void *arg)
{
    Stay *stay = arg;
    bool is_new = GC_register_my_thread(base) == GC_SUCCESS;
    GC_get_my_stackbottom(&stay->bottom);
    GC_do_blocking(run_blocked, stay);
    if (is_new)
        GC_unregister_my_thread();
    return NULL;
}

static void run_on_own_stack(void *arg)
{
    Stay *stay = arg;
    open_signals(&stay->mask);
    GC_call_with_stack_base(run_registered, stay);
    pthread_sigmask(SIG_SETMASK, &stay->mask, NULL);
}

/* goro_main may be called on an added stack. */
static void wrap_thread(void (*run)(void *), void *arg)
{
    call_on_own_stack(run_on_own_stack, &(Stay){.run = run, .arg = arg});
}

static void GC_CALLBACK on_collection_event(GC_EventType event)
{
    if (event == GC_EVENT_POST_START_WORLD) {
        frozen = false;
        goro_thaw_world();
    }
    if (earlier_listener)
        earlier_listener(event);
    if (event == GC_EVENT_PRE_STOP_WORLD) {
        goro_freeze_world();
        frozen = true;
    }
}

/* Boehm scans the collecting thread from its stack pointer to its stack's bottom, which for a
 * goroutine are on two stacks. So for a moment the bottom is here. */
static __attribute__((noinline)) void push_thread_stacks_from_goroutine(const Stay *stay)
{
    GC_set_stackbottom(NULL, &(struct GC_stack_base){.mem_base = __builtin_frame_address(0)});
    push_thread_stacks();
    GC_set_stackbottom(NULL, &stay->bottom);
    GC_push_all_eager(stay->live_from, stay->bottom.mem_base);
}

static void push_root(const goro_root *root, void *total_size)
{
    char *start = (char *)root->start;
    GC_push_all_eager(start, start + root->size);
    *(size_t *)total_size += root->size + RANGE_COST;
}

/* Boehm collects less often the more it has to scan, counting stacks twice, but knows nothing of
 * goroutines. Without this, a small heap beside many of them would be collected all the time. */
static void pace_collections(size_t root_size)
{
    size_t present = GC_get_min_bytes_allocd();
    if (present != our_min_bytes)
        program_min_bytes = present;
    size_t share = 2 * root_size / GC_get_free_space_divisor();
    our_min_bytes = share > program_min_bytes ? share : program_min_bytes;
    GC_set_min_bytes_allocd(our_min_bytes);
}

static void push_roots_on_own_stack(void *unused)
{
    (void)unused;
    if (current_stay)
        push_thread_stacks_from_goroutine(current_stay);
    else
        push_thread_stacks();
    if (frozen) {
        size_t root_size = 0;
        goro_visit_roots(push_root, &root_size);
        pace_collections(root_size);
    } else if (!GC_is_incremental_mode()) { /* which pushes the roots again once it has stopped */
        fail("a function given to GC_set_on_collection_event after goro_gc_init must call the one "
             "that it replaced");
    }
}

static void GC_CALLBACK push_roots(void)
{
    call_on_own_stack(push_roots_on_own_stack, NULL);
}

/* The first object is the program. */
static int holds_address(struct dl_phdr_info *program, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        uintptr_t offset = *(uintptr_t *)address - (program->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz)
            return 1;
    }
    return -1;
}

static bool is_in_program(uintptr_t code)
{
    return dl_iterate_phdr(holds_address, &code) == 1;
}

int goro_gc_init(void)
{
    if (push_thread_stacks)
        return 0;
    /* An allocation must end on the thread whose free list it took. */
    bool is_static = is_in_program((uintptr_t)push_roots) || is_in_program((uintptr_t)GC_init);
    int error = goro_wrap_threads(wrap_thread, is_static ? GORO_WRAP_NO_MIGRATION : 0);
    if (error)
        return error;
    GC_set_handle_fork(1); /* so that its lock is free in the child */
    GC_INIT();
    goro_gc_watch_forks();
    GC_allow_register_threads();
    goro_gc_wrap_suspend_handler();
    push_thread_stacks = GC_get_push_other_roots();
    earlier_listener = GC_get_on_collection_event();
    GC_set_on_collection_event(on_collection_event);
    GC_set_push_other_roots(push_roots);
    return 0;
}
