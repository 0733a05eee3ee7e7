#include "support.h"

#include <sys/wait.h>

typedef struct Count {
    long limit;
    bool waits;
    int last_result; /* of goro_generator_yield */
    int runs;
} Count;

static NOINLINE void count_up(goro_generator *generator, void *arg)
{
    Count *count = arg;
    count->runs++;
    for (long i = 1; i <= count->limit && !count->last_result; i++) {
        if (count->waits)
            goro_sleep(GORO_US);
        count->last_result = goro_generator_yield(generator, &i);
    }
}

static goro_generator *new_counter(Count *count)
{
    goro_generator *generator = goro_generator_new(count_up, count, sizeof(long), 0);
    CHECK(generator);
    return generator;
}

static long next_of(goro_generator *generator)
{
    long value;
    CHECK_EQ(goro_generator_next(generator, &value), 0);
    return value;
}

static void drain(void *waits)
{
    Count count = {.limit = 100, .waits = waits};
    goro_generator *generator = new_counter(&count);
    CHECK_EQ(count.runs, 0);
    for (long i = 1; i < 100; i++)
        CHECK_EQ(next_of(generator), i);
    CHECK_EQ(goro_generator_next(generator, NULL), 0);
    for (int again = 0; again < 2; again++) {
        long value = -1;
        CHECK_EQ(goro_generator_next(generator, &value), -EPIPE);
        CHECK_EQ(value, 0);
    }
    goro_generator_free(generator);
    CHECK_EQ(count.runs, 1);
}

TEST(values_come_in_order_also_from_one_that_waits)
{
    goro_wg group = {0};
    for (int i = 0; i < 16; i++)
        CHECK_EQ(goro_wg_go(&group, drain, i % 2 ? &group : NULL), 0);
    drain(NULL);
    drain(&group);
    goro_wg_wait(&group);
    AWAIT(stack_bytes_in_use() == 0);
}

TEST_ONCE(freeing_lets_a_started_one_end_and_never_starts_one)
{
    Count started = {.limit = 100}, fresh = {.limit = 100};
    goro_generator *generator = new_counter(&started);
    CHECK_EQ(next_of(generator), 1);
    goro_generator_free(generator);
    CHECK_EQ(started.last_result, -EPIPE);
    goro_generator_free(new_counter(&fresh));
    CHECK_EQ(fresh.runs, 0);
    goro_generator_free(NULL);
    CHECK_EQ(stack_bytes_in_use(), 0);
}

typedef struct Identity {
    uint64_t goroutine;
    long thread;
    int cancelled;
} Identity;

static void tell_identity(goro_generator *generator, void *unused UNUSED)
{
    Identity identity;
    do
        identity = (Identity){goro_id(), syscall(SYS_gettid), goro_cancelled()};
    while (goro_generator_yield(generator, &identity) == 0);
}

static void ask_identity(void *generator)
{
    goro_scope scope;
    goro_scope_begin(&scope, goro_id() % 2 ? 0 : GORO_FOREVER);
    Identity identity;
    CHECK_EQ(goro_generator_next(generator, &identity), 0);
    CHECK_EQ(identity.goroutine, goro_id());
    CHECK_EQ(identity.thread, syscall(SYS_gettid));
    CHECK_EQ(identity.cancelled, goro_id() % 2 ? -ETIMEDOUT : 0);
    (void)goro_scope_end(&scope);
}

TEST(it_runs_as_whoever_calls_it)
{
    goro_generator *generator = goro_generator_new(tell_identity, NULL, sizeof(Identity), 0);
    for (int i = 0; i < 20; i++) {
        run_with(ask_identity, generator, (goro_attr){0});
        ask_identity(generator);
    }
    goro_generator_free(generator);
}

typedef struct Walk {
    goro_generator *generator;
    long low, high;
} Walk;

/* Yields the numbers of a range in order, from a further stack at every level. */
static void walk_range(void *arg)
{
    const Walk *walk = arg;
    long middle = (walk->low + walk->high) / 2;
    if (walk->low == walk->high)
        return;
    CHECK_EQ(goro_call_with_stack(0, walk_range, &(Walk){walk->generator, walk->low, middle}), 0);
    if (goro_generator_yield(walk->generator, &middle) == 0)
        walk_range(&(Walk){walk->generator, middle + 1, walk->high});
}

static void yield_to_outer(goro_generator *own UNUSED, void *outer)
{
    walk_range(&(Walk){outer, 0, 64});
}

static void walk_in_another(goro_generator *generator, void *unused UNUSED)
{
    goro_generator *inner = goro_generator_new(yield_to_outer, generator, 0, 0);
    CHECK_EQ(goro_generator_next(inner, NULL), -EPIPE);
    goro_generator_free(inner);
}

static long expected;

static void take_one(void *generator)
{
    CHECK_EQ(next_of(generator), expected++);
}

TEST(it_may_yield_from_added_stacks_and_from_other_generators)
{
    goro_generator *generator = goro_generator_new(walk_in_another, NULL, sizeof(long), 0);
    while (expected < 40)
        run_with(take_one, generator, (goro_attr){0});
    goro_generator_free(generator);
    AWAIT(stack_bytes_in_use() == 0);
}

static void yield_on_the_thread(void *generator)
{
    CHECK_EQ(goro_generator_yield(generator, "x"), -EINVAL);
}

static void misbehave(goro_generator *generator, void *unused UNUSED)
{
    CHECK_EQ(goro_generator_next(generator, NULL), -EBUSY);
    CHECK_EQ(goro_generator_yield(generator, NULL), -EINVAL);
    CHECK_EQ(goro_call_on_thread_stack(yield_on_the_thread, generator), 0);
    CHECK_EQ(goro_generator_yield(generator, "y"), -EPIPE);
}

TEST_ONCE(misuse_is_refused)
{
    CHECK(!goro_generator_new(NULL, NULL, 0, 0) &&
          !goro_generator_new(misbehave, NULL, 0, SIZE_MAX));
    CHECK_EQ(goro_generator_next(NULL, NULL), -EINVAL);
    CHECK_EQ(goro_generator_yield(NULL, NULL), -EINVAL);
    goro_generator *generator = goro_generator_new(misbehave, NULL, 1, 0);
    char value;
    CHECK(goro_generator_next(generator, &value) == 0 && value == 'y');
    CHECK_EQ(goro_generator_yield(generator, "z"), -EINVAL);
    goro_generator_free(generator);
}

static void yield_in_a_scope(goro_generator *generator, void *unused UNUSED)
{
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_generator_yield(generator, NULL);
}

static void free_itself(goro_generator *generator, void *unused UNUSED)
{
    goro_generator_free(generator);
}

static void overflow(goro_generator *generator UNUSED, void *unused UNUSED)
{
    overflow_stack(NULL);
}

static goro_generator_fn culprit;

static void resume_culprit(void *unused UNUSED)
{
    goro_generator_next(goro_generator_new(culprit, NULL, 0, 128 * KIB), NULL);
}

static void run_culprit(void)
{
    run_with(resume_culprit, NULL, (goro_attr){0});
}

TEST_ONCE(what_cannot_go_on_is_fatal)
{
    culprit = yield_in_a_scope;
    CHECK_FATAL(run_culprit, "yielded inside a scope that it began");
    culprit = free_itself;
    CHECK_FATAL(run_culprit, "a generator that is running");
    culprit = overflow;
    CHECK_CONTAINS(CHECK_FATAL(run_culprit, "has used up its 128 KiB stack"), "goro_generator_new");
}

static volatile uintptr_t secret = 0x1badc0de3333;
static goro_wg parked, release;

__attribute__((no_sanitize("address"))) static NOINLINE void keep_secret(goro_generator *generator,
                                                                         void *unused UNUSED)
{
    volatile uintptr_t kept = ~secret;
    CHECK_EQ(goro_generator_yield(generator, NULL), 0);
    goro_wg_done(&parked);
    goro_wg_wait(&release);
    CHECK(kept == ~secret);
}

static NOINLINE void first_caller(void *generator)
{
    CHECK_EQ(goro_generator_next(generator, NULL), 0);
}

static NOINLINE void second_caller(void *generator)
{
    CHECK_EQ(goro_generator_next(generator, NULL), -EPIPE);
}

TEST(its_stack_is_a_root_and_dumps_lead_to_its_present_caller)
{
    goro_generator *generator = goro_generator_new(keep_secret, NULL, 0, 0);
    CHECK(!roots_hold_complement_of(secret));
    run_with(first_caller, generator, (goro_attr){0});
    AWAIT(goro_count() == 0);
    CHECK(roots_hold_complement_of(secret));

    goro_wg group = {0};
    goro_wg_add(&parked, 1);
    goro_wg_add(&release, 1);
    CHECK_EQ(goro_wg_go(&group, second_caller, generator), 0);
    goro_wg_wait(&parked);
    CHECK(roots_hold_complement_of(secret));
    const char *dump = dump_text();
    CHECK_CONTAINS(dump, "keep_secret");
    CHECK_CONTAINS(strstr(dump, "keep_secret"), "second_caller");
    goro_wg_done(&release);
    goro_wg_wait(&group);
    goro_generator_free(generator);
}

static atomic_bool finished;

__attribute__((no_sanitize("address"))) static void pull_until_finished(void *unused UNUSED)
{
    volatile uintptr_t kept = ~secret;
    Count count = {.limit = INT64_MAX};
    goro_generator *generator = new_counter(&count);
    goro_wg_done(&parked);
    for (long i = 1; !finished; i++)
        CHECK_EQ(next_of(generator), i);
    goro_generator_free(generator);
    CHECK(kept == ~secret);
}

TEST(a_stop_at_any_moment_finds_the_callers_frames)
{
    goro_wg group = {0};
    goro_wg_add(&parked, 1);
    CHECK_EQ(goro_wg_go(&group, pull_until_finished, NULL), 0);
    goro_wg_wait(&parked);
    for (long i = 0; i < test_scaled(100); i++) {
        CHECK(roots_hold_complement_of(secret));
        CHECK_CONTAINS(dump_text(), "    pull_until_finished");
    }
    finished = true;
    goro_wg_wait(&group);
}

TEST_ONCE(the_child_of_a_fork_goes_on_with_it)
{
    if (test_is_slow())
        test_skip("sanitizers and qemu cannot start threads after a fork");
    Count count = {.limit = 3};
    goro_generator *generator = new_counter(&count);
    CHECK_EQ(next_of(generator), 1);
    pid_t child = fork();
    CHECK_EQ(next_of(generator), 2);
    goro_generator_free(generator);
    drain(NULL);
    CHECK_EQ(stack_bytes_in_use(), 0);
    if (child == 0)
        _exit(0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
