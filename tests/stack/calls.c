/* goro_stack_bounds, goro_call_with_stack and goro_call_on_thread_stack. */
#include "support.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>

static size_t room(void)
{
    void *low, *high;
    goro_stack_bounds(&low, &high);
    CHECK((uintptr_t)low < HERE() && HERE() < (uintptr_t)high);
    return HERE() - (uintptr_t)low;
}

static void check_bounds(void *size)
{
    void *low;
    goro_stack_bounds(&low, NULL);
    CHECK(would_fault((uintptr_t)low - 1) && !would_fault((uintptr_t)low));
    CHECK_OP(room(), >=, (size_t)size - KIB);
    CHECK_OP(room(), <, (size_t)size + (size_t)getpagesize());
}

TEST_ONCE(the_bounds_are_those_of_the_stack_in_use)
{
    run_with(check_bounds, (void *)DEFAULT_STACK, (goro_attr){0});
    run_with(check_bounds, (void *)MIB, (goro_attr){.stack_size = MIB});
    CHECK_EQ(goro_call_with_stack(0, check_bounds, (void *)DEFAULT_STACK), 0);
    CHECK_EQ(goro_call_with_stack(3 * MIB, check_bounds, (void *)(4 * MIB)), 0);
}

static void *use_nearly_all_room(void *unused UNUSED)
{
    size_t left = room();
    use_stack((left < 16 * MIB ? left : 16 * MIB) - 32 * KIB, NULL);
    return (void *)left;
}

static char signal_stack[128 * KIB];
static void *volatile low_in_handler;

static void note_bounds(int number UNUSED)
{
    void *low;
    goro_stack_bounds(&low, NULL);
    low_in_handler = low;
}

TEST_ONCE(plain_threads_and_handlers_have_bounds_too)
{
    CHECK_OP(use_nearly_all_room(NULL), >, 512 * KIB);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 4 * MIB);
    pthread_t thread;
    void *left;
    CHECK_EQ(pthread_create(&thread, &attributes, use_nearly_all_room, NULL), 0);
    CHECK_EQ(pthread_join(thread, &left), 0);
    CHECK_OP(left, >, 2 * MIB);

    stack_t previous, ours = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    CHECK_EQ(sigaltstack(&ours, &previous), 0);
    struct sigaction action = {.sa_handler = note_bounds, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
    CHECK(low_in_handler == signal_stack);
    CHECK_EQ(sigaltstack(&previous, NULL), 0);
}

static void must_not_run(void *unused UNUSED)
{
    CHECK(false);
}

TEST_ONCE(bad_arguments_are_refused)
{
    CHECK_EQ(goro_call_with_stack(0, NULL, NULL), -EINVAL);
    CHECK_EQ(goro_call_with_stack(1024 * MIB + 1, must_not_run, NULL), -ENOMEM);
    CHECK_EQ(goro_call_with_stack(SIZE_MAX, must_not_run, NULL), -ENOMEM);
    CHECK_EQ(goro_call_on_thread_stack(NULL, NULL), -EINVAL);
}

typedef struct Descent {
    long depth; /* still to go */
    long sum;
    uint64_t id;
    jmp_buf *landing; /* to jump to from the bottom, or NULL */
} Descent;

/* As an interpreter does that recurses without limit. */
static NOINLINE void descend(void *arg)
{
    Descent *descent = arg;
    if (room() < 32 * KIB) {
        CHECK_EQ(goro_call_with_stack(128 * KIB, descend, descent), 0);
        return;
    }
    volatile long level[32] = {descent->depth};
    if (descent->depth % 1000 == 0)
        goro_sleep(GORO_US);
    CHECK_EQ(goro_id(), descent->id);
    if (descent->depth-- > 0)
        descend(descent);
    else if (descent->landing)
        longjmp(*descent->landing, 1);
    descent->sum += level[0];
}

static void recurse(void *unused UNUSED)
{
    long depth = test_is_slow() ? 3000 : 40000;
    Descent descent = {.depth = depth, .id = goro_id()};
    descend(&descent);
    CHECK_EQ(descent.sum, depth * (depth + 1) / 2);
}

TEST(a_recursion_goes_on_over_many_stacks_and_waits_there)
{
    goro_wg group = {0};
    for (int i = 0; i < 4; i++)
        CHECK_EQ(goro_wg_go(&group, recurse, NULL), 0);
    recurse(NULL);
    goro_wg_wait(&group);
    AWAIT(stack_bytes_in_use() == 0);
}

static void wait_then_jump(void *landing)
{
    goro_yield();
    Descent descent = {.depth = 999, .id = goro_id(), .landing = landing};
    CHECK_EQ(goro_call_with_stack(64 * KIB, descend, &descent), 0);
}

static NOINLINE void jump_back_once(size_t size)
{
    jmp_buf target;
    if (!setjmp(target)) {
        goro_call_with_stack(size, wait_then_jump, &target);
        CHECK(false);
    }
}

static void jump_back_often(void *unused UNUSED)
{
    void *low, *low_again;
    goro_stack_bounds(&low, NULL);
    for (int round = 0; round < 20; round++) {
        jump_back_once((64 * KIB) << (round % 8));
        goro_stack_bounds(&low_again, NULL);
        CHECK(low == low_again);
        use_stack(16 * KIB, round % 2 ? goro_yield : NULL);
    }
}

static void jump_back_to_an_added_stack(void *unused UNUSED)
{
    CHECK_EQ(goro_call_with_stack(0, jump_back_often, NULL), 0);
}

static void *jump_on_a_thread(void *unused)
{
    jump_back_often(unused);
    return NULL;
}

TEST(longjmp_leaves_added_stacks_and_none_is_lost)
{
    goro_wg group = {0};
    for (int i = 0; i < 8; i++)
        CHECK_EQ(goro_wg_go(&group, i % 2 ? jump_back_often : jump_back_to_an_added_stack, NULL),
                 0);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, jump_on_a_thread, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    goro_wg_wait(&group);
    AWAIT(stack_bytes_in_use() == 0);
}

static goro_wg parked, release;
static volatile uintptr_t outer_secret = 0x1badc0de1111, inner_secret = 0x1badc0de2222;

__attribute__((no_sanitize("address"))) static NOINLINE void wait_inside(void *unused UNUSED)
{
    volatile uintptr_t kept = ~inner_secret;
    goro_wg_done(&parked);
    goro_wg_wait(&release);
    CHECK(kept == ~inner_secret);
}

static NOINLINE void go_to_the_thread(void *unused UNUSED)
{
    CHECK_EQ(goro_call_on_thread_stack(wait_inside, NULL), 0);
}

__attribute__((no_sanitize("address"))) static NOINLINE void start_outside(void *inner)
{
    volatile uintptr_t kept = ~outer_secret;
    CHECK_EQ(goro_call_with_stack(0, inner ? go_to_the_thread : wait_inside, NULL), 0);
    CHECK(kept == ~outer_secret);
}

TEST(dumps_and_roots_see_every_stack)
{
    for (int on_thread = 0; on_thread < 2; on_thread++) {
        goro_wg group = {0};
        goro_wg_add(&parked, 1);
        goro_wg_add(&release, 1);
        CHECK_EQ(goro_wg_go(&group, start_outside, on_thread ? &group : NULL), 0);
        goro_wg_wait(&parked);
        const char *dump = dump_text();
        CHECK_CONTAINS(dump, "wait_inside");
        CHECK_CONTAINS(strstr(dump, "wait_inside"), "goro_call_with_stack\n    start_outside");
        CHECK(roots_hold_complement_of(outer_secret) && roots_hold_complement_of(inner_secret));
        goro_wg_done(&release);
        goro_wg_wait(&group);
    }
}

static void overflow(void *unused UNUSED)
{
    overflow_stack(NULL);
}

static void overflow_an_added_stack(void *unused UNUSED)
{
    goro_call_with_stack(MIB, overflow, NULL);
    KEEP_FRAME();
}

static void overflow_after_a_jump(void *unused UNUSED)
{
    jump_back_once(MIB);
    overflow_stack(NULL);
}

static void overflow_the_threads_stack(void *unused UNUSED)
{
    goro_call_on_thread_stack(overflow, NULL);
}

static void (*culprit)(void *);

static void run_culprit(void)
{
    run_with(culprit, NULL, (goro_attr){.name = "culprit"});
}

static void be_culprit(void)
{
    culprit(NULL);
}

TEST_ONCE(an_overflow_names_the_stack_and_its_remedy)
{
    culprit = overflow_an_added_stack;
    const char *output = CHECK_FATAL(run_culprit, "\"culprit\" has used up its 1 MiB stack");
    CHECK_CONTAINS(output, "size given to goro_call_with_stack");
    CHECK_CONTAINS(output, "overflow_an_added_stack");
    CHECK_FATAL(be_culprit, "a plain thread has used up its 1 MiB stack");
    culprit = overflow_after_a_jump;
    CHECK_FATAL(run_culprit, "\"culprit\" has used up its 256 KiB stack");
    culprit = overflow_the_threads_stack;
    CHECK_FATAL(run_culprit, "goro_call_on_thread_stack found left");
}

static bool libc_agrees(void)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    CHECK_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    CHECK_EQ(pthread_attr_getstack(&attributes, &low, &size), 0);
    pthread_attr_destroy(&attributes);
    return HERE() - (uintptr_t)low < size;
}

static void on_the_thread(void *nestings);

static void return_to_the_thread(void *nestings)
{
    CHECK(!libc_agrees());
    CHECK_EQ(goro_call_on_thread_stack(on_the_thread, nestings), 0);
}

static void on_the_thread(void *nestings)
{
    volatile uintptr_t belongings[64];
    for (size_t i = 0; i < COUNT_OF(belongings); i++)
        belongings[i] = (uintptr_t)nestings + i;
    long thread = syscall(SYS_gettid);
    CHECK(libc_agrees());
    use_stack(64 * KIB, goro_yield);
    goro_sleep(GORO_US);
    if (nestings)
        CHECK_EQ(goro_call_with_stack(0, return_to_the_thread, (char *)nestings - 1), 0);
    CHECK_EQ(syscall(SYS_gettid), thread);
    for (size_t i = 0; i < COUNT_OF(belongings); i++)
        CHECK_EQ(belongings[i], (uintptr_t)nestings + i);
}

static void visit_the_thread(void *unused UNUSED)
{
    for (int round = 0; round < 3; round++)
        CHECK_EQ(goro_call_on_thread_stack(on_the_thread, (void *)2), 0);
}

static int visit_as_main(void *unused)
{
    visit_the_thread(unused);
    return 0;
}

static void run_main(void *unused UNUSED)
{
    IN_GOROUTINE(visit_as_main);
}

TEST(a_call_on_the_threads_stack_is_where_libc_expects)
{
    goro_wg group = {0};
    for (int i = 0; i < 8; i++)
        CHECK_EQ(goro_wg_go(&group, visit_the_thread, NULL), 0);
    visit_the_thread(NULL);
    run_main(NULL);
    CHECK_EQ(goro_call_with_stack(0, run_main, NULL), 0);
    goro_wg_wait(&group);
}

static void do_fork(void *child)
{
    *(pid_t *)child = fork();
    CHECK(room() > 512 * KIB);
}

static void fork_on_an_added_stack(void *unused UNUSED)
{
    pid_t child;
    CHECK_EQ(goro_call_with_stack(MIB, do_fork, &child), 0);
    if (child == 0) {
        check_bounds((void *)DEFAULT_STACK);
        CHECK_EQ(goro_call_with_stack(MIB, check_bounds, (void *)MIB), 0);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST_ONCE(the_child_of_a_fork_returns_from_the_call)
{
    if (test_is_slow())
        test_skip("sanitizers and qemu cannot start threads after a fork");
    run_with(fork_on_an_added_stack, NULL, (goro_attr){0});
}
