/* goro-gc: a collection finds a goroutine or a plain thread in one awkward state, and must see the
 * only pointer to its list. */
#include "boehm_mutators.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

static atomic_int freed;
static atomic_bool in_place;
static goro_wg collecting;

static void GC_CALLBACK count_freed(void *object UNUSED, void *data UNUSED)
{
    freed++;
}

/* Inverted, so that no copy of the result keeps the list. */
static NOINLINE uintptr_t new_hidden_list(void)
{
    Cell *list = new_list(1);
    GC_REGISTER_FINALIZER(list, count_freed, NULL, NULL, NULL);
    return ~(uintptr_t)list;
}

static uintptr_t hidden;

static void *make_list(void *arg UNUSED)
{
    hidden = new_hidden_list();
    return NULL;
}

/* The list is made by a thread that ends, and so leaves no stale pointer. Collection is off until
 * collect_around. */
static void set_up(void)
{
    CHECK_EQ(goro_gc_init(), 0);
    GC_disable();
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, make_list, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    goro_wg_add(&collecting, 1);
}

static void collect_around(void)
{
    AWAIT(in_place);
    GC_enable();
    for (int i = 0; i < 5; i++)
        GC_gcollect();
    CHECK_EQ(freed, 0);
    goro_wg_done(&collecting);
}

static void hold_during(void (*stay)(void))
{
    const Cell *volatile list = (const Cell *)~hidden;
    stay();
    check_list(list, 1);
}

static void wait_in_goro(void)
{
    in_place = true;
    goro_wg_wait(&collecting);
}

static void hold_waiting(void *arg UNUSED)
{
    hold_during(wait_in_goro);
}

static void on_plain_thread(void *(*fn)(void *))
{
    set_up();
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, fn, NULL), 0);
    collect_around();
    finishing = true;
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void in_goroutine(void (*fn)(void *))
{
    set_up();
    start(fn, NULL);
    collect_around();
    finish_all();
}

static void do_not_hold(void *arg UNUSED)
{
    wait_in_goro();
}

/* Or the other cases could not fail. */
TEST_ONCE(a_list_that_nobody_holds_is_freed)
{
    set_up();
    start(do_not_hold, NULL);
    GC_enable();
    GC_gcollect();
    GC_gcollect();
    CHECK_EQ(freed, 1);
    goro_wg_done(&collecting);
    join_all();
}

static void *wait_on_added_stack(void *arg UNUSED)
{
    CHECK_EQ(goro_call_with_stack(0, hold_waiting, NULL), 0);
    return NULL;
}

TEST_ONCE(a_thread_waits_on_an_added_stack)
{
    on_plain_thread(wait_on_added_stack);
}

static void generate_nothing(goro_generator *generator UNUSED, void *arg)
{
    hold_waiting(arg);
}

static void *wait_in_generator(void *arg UNUSED)
{
    goro_generator *generator = goro_generator_new(generate_nothing, NULL, 0, 0);
    CHECK_EQ(goro_generator_next(generator, NULL), -EPIPE);
    goro_generator_free(generator);
    return NULL;
}

TEST_ONCE(a_thread_waits_in_a_generator)
{
    on_plain_thread(wait_in_generator);
}

static void dawdle(int number UNUSED)
{
    in_place = true;
    block_for(5 * GORO_MS);
}

static void take_signals(void)
{
    while (!finishing) {
        CHECK_EQ(raise(SIGUSR1), 0);
        block_for(5 * GORO_MS);
    }
}

static void hold_taking_signals(void *arg UNUSED)
{
    hold_during(take_signals);
}

static void *take_signals_on_added_stack(void *arg UNUSED)
{
    struct sigaction action = {.sa_handler = dawdle, .sa_flags = SA_ONSTACK};
    CHECK_EQ(sigaction(SIGUSR1, &action, NULL), 0);
    CHECK_EQ(goro_call_with_stack(0, hold_taking_signals, NULL), 0);
    return NULL;
}

TEST_ONCE(a_thread_is_on_the_signal_stack_that_goro_gave_it)
{
    on_plain_thread(take_signals_on_added_stack);
}

/* A dump is written from a stack of goro's own, here to a pipe that stays full. */
static int full_pipe[2];

static void dump_to_full_pipe(void)
{
    in_place = true;
    CHECK_EQ(goro_dump(full_pipe[1]), 0);
}

static void hold_dumping(void *arg UNUSED)
{
    hold_during(dump_to_full_pipe);
}

static atomic_int dumper;

static void *dump_from_thread(void *on_added_stack)
{
    dumper = thread_id();
    if (on_added_stack)
        CHECK_EQ(goro_call_with_stack(0, hold_dumping, NULL), 0);
    else
        hold_dumping(NULL);
    return NULL;
}

static void collect_during_dump(void *on_added_stack)
{
    set_up();
    static char page[4096];
    CHECK_EQ(pipe(full_pipe), 0);
    size_t capacity = (size_t)fcntl(full_pipe[1], F_GETPIPE_SZ);
    for (size_t filled = 0; filled < capacity; filled += sizeof page)
        CHECK_EQ(write(full_pipe[1], page, sizeof page), sizeof page);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, dump_from_thread, on_added_stack), 0);
    AWAIT(in_place && thread_sleeps(dumper));
    collect_around();
    for (size_t emptied = 0; emptied < capacity; emptied += sizeof page)
        CHECK_EQ(read(full_pipe[0], page, sizeof page), sizeof page);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST_ONCE(a_thread_writes_a_dump)
{
    collect_during_dump(NULL);
}

TEST_ONCE(a_thread_writes_a_dump_from_an_added_stack)
{
    collect_during_dump(&dumper);
}

static void spin_with_signals_blocked(void)
{
    sigset_t all, old_mask;
    sigfillset(&all);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &all, &old_mask), 0);
    in_place = true;
    SPIN_UNTIL(finishing);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &old_mask, NULL), 0);
}

static void hold_with_signals_blocked(void *arg UNUSED)
{
    hold_during(spin_with_signals_blocked);
}

TEST_ONCE(a_goroutine_has_blocked_every_signal)
{
    in_goroutine(hold_with_signals_blocked);
}

static int outgrow_the_heap_in_a_child(void *arg UNUSED)
{
    const Cell *list = new_list(3);
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 100; i++) {
            CHECK(GC_MALLOC_ATOMIC(1 << 20));
            GC_gcollect();
            check_list(new_list(4), 4);
        }
        check_list(list, 3);
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

static void fork_in_goroutine(void)
{
    CHECK_EQ(goro_gc_init(), 0);
    IN_GOROUTINE(outgrow_the_heap_in_a_child);
}

TEST_ONCE(the_child_of_a_goroutine_loses_nothing_and_is_warned)
{
    CHECK_EQ(occurrences(output_of(fork_in_goroutine), "nothing is collected in the child"), 1);
}

static void *GC_CALLBACK allocate(void *arg UNUSED)
{
    return new_list(2);
}

static void *GC_CALLBACK allocate_when_active(void *arg UNUSED)
{
    return GC_call_with_gc_active(allocate, NULL);
}

static void wait_after_blocking(void *arg UNUSED)
{
    goro_lock_thread();
    check_list(GC_do_blocking(allocate_when_active, NULL), 2);
    hold_waiting(NULL);
    goro_unlock_thread();
}

TEST_ONCE(a_goroutine_has_been_in_gc_do_blocking)
{
    in_goroutine(wait_after_blocking);
}

static void *GC_CALLBACK block(void *arg)
{
    (void)allocate_when_active(arg);
    for (in_place = true; !finishing;)
        block_for(GORO_MS);
    return &in_place;
}

static void do_blocking(void)
{
    CHECK(GC_do_blocking(block, NULL) == &in_place);
    GC_gcollect();
}

static void hold_blocking(void *arg UNUSED)
{
    hold_during(do_blocking);
}

TEST_ONCE(a_goroutine_is_in_gc_do_blocking)
{
    in_goroutine(hold_blocking);
}

static void *block_on_own_stack(void *arg)
{
    hold_blocking(arg);
    return NULL;
}

TEST_ONCE(a_thread_is_in_gc_do_blocking)
{
    on_plain_thread(block_on_own_stack);
}

static void *block_on_added_stack(void *arg UNUSED)
{
    CHECK_EQ(goro_call_with_stack(0, hold_blocking, NULL), 0);
    return NULL;
}

TEST_ONCE(a_thread_is_in_gc_do_blocking_on_an_added_stack)
{
    on_plain_thread(block_on_added_stack);
}

/* As a compiler may: a pointer goes from the stack to a register, and its slot gets another use. */
static void reuse_slot_while_marked(void *arg UNUSED)
{
    const Cell *volatile slot = (const Cell *)~hidden;
    goro_block_begin();
    const Cell *list = slot;
    slot = NULL;
    *(volatile bool *)&in_place = true;
    while (!*(volatile bool *)&finishing)
        __asm__ volatile("" : "+r"(list));
    goro_block_end();
    check_list(list, 1);
}

TEST_ONCE(a_marked_call_has_the_pointer_only_in_a_register)
{
    in_goroutine(reuse_slot_while_marked);
}

#ifdef __GLIBC__
static ucontext_t coroutine;

static void switch_to_coroutine(void)
{
    ucontext_t caller;
    coroutine.uc_link = &caller;
    makecontext(&coroutine, wait_in_goro, 0);
    CHECK_EQ(swapcontext(&caller, &coroutine), 0);
}

static void run_coroutine_on_local_array(void *arg UNUSED)
{
    char stack[32 << 10];
    CHECK_EQ(getcontext(&coroutine), 0);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    void (*volatile in_deeper_frame)(void (*)(void)) = hold_during;
    in_deeper_frame(switch_to_coroutine);
    coroutine = (ucontext_t){0};
}
#endif

TEST_ONCE(a_goroutine_waits_in_a_coroutine_above_the_pointer)
{
#ifdef __GLIBC__
    in_goroutine(run_coroutine_on_local_array);
#else
    test_skip("this libc has no swapcontext");
#endif
}
