/* Stacks that wait long give back the pages below their frames. The test's time limit catches pages
 * that never go. */
#include "support.h"

#include <setjmp.h>

#define DEPTH (48 * KIB)

enum {
    MEMBERS = 100
};

typedef struct Member {
    _Atomic uintptr_t deep; /* an address that it has written to, and no longer needs */
    void (*wait)(struct Member *);
    goro_generator *generator;
} Member;

static Member members[MEMBERS];
static goro_wg parked, release, ended;

static uintptr_t touch_depth(size_t depth)
{
    use_stack(depth, NULL);
    return HERE() - depth + KIB;
}

/* Uninstrumented, so that its array is on the real stack. */
__attribute__((no_sanitize("address"))) static void go_deep_and_wait(void *arg)
{
    Member *member = arg;
    volatile uintptr_t belongings[2 * KIB];
    for (size_t i = 0; i < 2 * KIB; i++)
        belongings[i] = (uintptr_t)member + i;
    member->deep = touch_depth(DEPTH);
    member->wait(member);
    for (size_t i = 0; i < 2 * KIB; i++)
        CHECK_EQ(belongings[i], (uintptr_t)member + i);
}

static void wait_here(Member *unused UNUSED)
{
    goro_wg_done(&parked);
    goro_wg_wait(&release);
}

static void wait_on_an_added_stack(Member *member)
{
    member[1].wait = wait_here;
    CHECK_EQ(goro_call_with_stack(0, go_deep_and_wait, &member[1]), 0);
}

static void wait_as_a_generator(Member *member)
{
    CHECK_EQ(goro_generator_yield(member->generator, NULL), -EPIPE);
}

static void generate(goro_generator *generator UNUSED, void *member)
{
    go_deep_and_wait(member);
}

static void await_discard(uintptr_t address)
{
    while (is_resident(address))
        usleep(20000);
}

static atomic_bool finished;

/* It waits all the time, but never for long, and notices if its dead frames are wiped. */
__attribute__((no_sanitize("address", "thread"))) static void keep_busy(void *losses)
{
    use_stack(DEPTH, NULL);
    uintptr_t deep = HERE() - DEPTH + KIB;
    for (int64_t last = goro_now(); !finished;) {
        goro_sleep(GORO_MS);
        bool lost = !is_resident(deep);
        int64_t now = goro_now();
        /* On a loaded machine a short sleep can be a long wait. */
        *(long *)losses += lost && now - last < 500 * GORO_MS;
        if (lost)
            use_stack(DEPTH, NULL);
        last = now;
    }
}

TEST_ONCE(waiters_lose_their_dead_pages_and_nothing_else)
{
    long losses = 0;
    CHECK_EQ(goro_wg_go(&ended, keep_busy, &losses), 0);
    goro_wg_add(&release, 1);
    for (Member *member = members; member < members + MEMBERS; member += 4) {
        goro_wg_add(&parked, 2);
        member[0].wait = wait_here;
        CHECK_EQ(goro_wg_go(&ended, go_deep_and_wait, &member[0]), 0);
        member[1].wait = wait_on_an_added_stack;
        CHECK_EQ(goro_wg_go(&ended, go_deep_and_wait, &member[1]), 0);
        member[3].wait = wait_as_a_generator;
        member[3].generator = goro_generator_new(generate, &member[3], 0, 0);
        CHECK_EQ(goro_generator_next(member[3].generator, NULL), 0);
    }
    goro_wg_wait(&parked);
    for (size_t i = 0; i < MEMBERS; i++)
        await_discard(members[i].deep);
    for (size_t i = 0; i < MEMBERS; i++)
        goro_generator_free(members[i].generator);
    finished = true;
    goro_wg_done(&release);
    goro_wg_wait(&ended);
    CHECK_EQ(losses, 0);
}

static jmp_buf landing;

static void go_deep_and_jump(void *unused UNUSED)
{
    members[0].deep = touch_depth(DEPTH);
    longjmp(landing, 1);
}

static void jump_and_wait(Member *member)
{
    if (setjmp(landing) == 0)
        (void)goro_call_with_stack(0, go_deep_and_jump, NULL);
    wait_here(member);
}

static void jump_on_an_added_stack(Member *member)
{
    member[1].wait = jump_and_wait;
    CHECK_EQ(goro_call_with_stack(0, go_deep_and_wait, &member[1]), 0);
}

TEST_ONCE(so_do_a_stack_that_a_longjmp_has_left_and_those_outside_it)
{
    goro_wg_add(&release, 1);
    goro_wg_add(&parked, 1);
    members[1].wait = jump_on_an_added_stack;
    CHECK_EQ(goro_wg_go(&ended, go_deep_and_wait, &members[1]), 0);
    goro_wg_wait(&parked);
    for (size_t i = 0; i < 3; i++)
        await_discard(members[i].deep);
    goro_wg_done(&release);
    goro_wg_wait(&ended);
}

/* In one frame, since ThreadSanitizer can follow only so many. */
__attribute__((no_sanitize("address", "thread"))) static NOINLINE void go_very_deep(void)
{
    volatile char frame[20 * MIB];
    for (size_t i = 0; i < sizeof frame; i += 4 * KIB)
        frame[i] = 1;
    members[0].deep = HERE() - sizeof frame + 8 * KIB;
    members[1].deep = HERE() - DEPTH;
}

static void go_very_deep_and_wait(void *unused UNUSED)
{
    go_very_deep();
    wait_here(NULL);
}

/* Nothing else runs, and the stack is larger than one step frees. */
TEST_ONCE(so_does_one_large_stack_in_an_idle_process)
{
    goro_wg_add(&release, 1);
    goro_wg_add(&parked, 1);
    CHECK_EQ(goro_spawn(go_very_deep_and_wait, NULL, &(goro_attr){.stack_size = 32 * MIB}), 0);
    goro_wg_wait(&parked);
    await_discard(members[0].deep);
    await_discard(members[1].deep);
}

#ifdef __GLIBC__
#include <ucontext.h>

static ucontext_t outside, inside;

static void wait_inside(void)
{
    wait_here(NULL);
}

/* The coroutine's stack is a local array, so this function's callees lie below the wait. */
static NOINLINE void switch_from_below(void)
{
    volatile char belongings[4 * 4096];
    for (size_t i = 0; i < sizeof belongings; i++)
        belongings[i] = 1;
    CHECK_EQ(swapcontext(&outside, &inside), 0);
    for (size_t i = 0; i < sizeof belongings; i++)
        CHECK_EQ(belongings[i], 1);
}

static void run_a_coroutine(void *unused UNUSED)
{
    char stack[32 * KIB];
    CHECK_EQ(getcontext(&inside), 0);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inside.uc_link = &outside;
    makecontext(&inside, wait_inside, 0);
    switch_from_below();
}
#endif

TEST_ONCE(frames_below_a_coroutine_on_a_local_array_stay)
{
#ifdef __GLIBC__
    if (test_is_slow())
        test_skip("sanitizers do not follow makecontext");
    goro_wg_add(&release, 1);
    goro_wg_add(&parked, 1);
    CHECK_EQ(goro_wg_go(&ended, run_a_coroutine, NULL), 0);
    goro_wg_wait(&parked);
    /* The sweep comes to this one later, since added stacks are last. */
    members[0].wait = wait_as_a_generator;
    members[0].generator = goro_generator_new(generate, &members[0], 0, 0);
    CHECK_EQ(goro_generator_next(members[0].generator, NULL), 0);
    await_discard(members[0].deep);
    goro_wg_done(&release);
    goro_wg_wait(&ended);
#else
    test_skip("this libc has no makecontext");
#endif
}
