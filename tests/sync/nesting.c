/* Scopes that nest deeply, limit their children, or are skipped by longjmp. */
#include "support.h"

#include <setjmp.h>

/* Were it quadratic, this would take some ten minutes. */
TEST_ONCE(unwinding_deep_scopes_is_linear)
{
    long depth = test_is_under_tsan() ? 2000 : test_is_slow() ? 100000 : 400000;
    goro_scope *scopes = calloc((size_t)depth, sizeof *scopes);
    CHECK(scopes);
    for (int expires = 0; expires < 2; expires++) {
        int reason = expires ? -ETIMEDOUT : -ECANCELED;
        for (long i = 0; i < depth; i++)
            goro_scope_begin(&scopes[i], i == 0 && expires ? 20 * GORO_MS : GORO_FOREVER);
        if (!expires)
            goro_scope_cancel(&scopes[0]);
        CHECK_EQ(goro_sleep(GORO_FOREVER), reason);
        for (long i = depth - 1; i > 0; i--)
            CHECK(goro_cancelled() == reason && goro_scope_end(&scopes[i]) == reason);
        CHECK_EQ(goro_scope_end(&scopes[0]), expires ? reason : 0);
    }
    free(scopes);
}

typedef struct Crew {
    atomic_int alive;
    atomic_int finished;
} Crew;

static int work_briefly(void *arg)
{
    Crew *crew = arg;
    CHECK_OP(++crew->alive, <=, 3);
    goro_yield();
    crew->alive--;
    crew->finished++;
    return 0;
}

static int await_cancel(void *finished)
{
    int result = goro_sleep(GORO_FOREVER);
    ++*(atomic_int *)finished;
    return result;
}

TEST(a_limit_bounds_the_children_alive)
{
    goro_scope scope = {0};
    Crew crew = {0};
    CHECK(goro_scope_limit(&scope, 1) == -EINVAL && goro_scope_limit(NULL, 1) == -EINVAL);
    goro_scope_begin(&scope, GORO_FOREVER);
    CHECK_EQ(goro_scope_limit(&scope, 3), 0);
    for (int i = 0; i < 100; i++) {
        CHECK_EQ(goro_scope_go(&scope, work_briefly, &crew), 0);
        CHECK_OP(crew.finished, >=, i - 2);
    }
    CHECK(goro_scope_end(&scope) == 0 && crew.finished == 100);

    goro_scope_begin(&scope, GORO_FOREVER); /* it has no limit now */
    for (int i = 0; i < 5; i++)
        CHECK_EQ(goro_scope_go(&scope, await_cancel, &crew.finished), 0);
    goro_scope_cancel(&scope);
    CHECK_EQ(goro_scope_end(&scope), 0);
}

TEST(a_scope_ends_the_wait_for_a_place)
{
    goro_scope scope, patience;
    atomic_int finished = 0;
    goro_scope_begin(&scope, GORO_FOREVER);
    CHECK(goro_scope_limit(&scope, 1) == 0 && goro_scope_go(&scope, await_cancel, &finished) == 0);
    goro_scope_begin(&patience, SHORT_TIME);
    CHECK_EQ(goro_scope_go(&scope, await_cancel, &finished), -ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&patience), -ETIMEDOUT);
    goro_scope_cancel(&scope);
    CHECK(goro_scope_end(&scope) == 0 && finished == 1);
}

typedef struct Outsider {
    goro_scope scope;
    Crew crew;
    int result;
} Outsider;

static void start_from_outside(void *arg)
{
    Outsider *outsider = arg;
    outsider->result = goro_scope_go(&outsider->scope, work_briefly, &outsider->crew);
}

TEST(a_waiting_start_is_admitted_by_a_higher_limit_or_refused_by_the_end)
{
    for (int raises = 0; raises < 2; raises++) {
        Outsider outsider = {0};
        goro_scope_begin(&outsider.scope, GORO_FOREVER);
        CHECK_EQ(goro_scope_limit(&outsider.scope, 0), 0);
        start_parked(start_from_outside, &outsider);
        CHECK_EQ(goro_scope_limit(&outsider.scope, (size_t)raises), 0);
        CHECK_EQ(goro_scope_end(&outsider.scope), 0);
        join_peers();
        CHECK(outsider.result == (raises ? 0 : -EINVAL) && outsider.crew.finished == raises);
    }
}

typedef struct Jump {
    jmp_buf target;
    atomic_int finished;
    atomic_bool hook_ran;
} Jump;

static NOINLINE void descend_and_jump(Jump *jump, int depth)
{
    goro_scope scope;
    goro_cancel_hook hook;
    void (*const begins[])(goro_scope *, int64_t) = {goro_scope_begin, goro_scope_begin_shielded,
                                                     goro_scope_begin_catching};
    if (depth == 0)
        longjmp(jump->target, 1);
    begins[depth % 3](&scope, LONG_TIME);
    CHECK_EQ(goro_scope_go(&scope, await_cancel, &jump->finished), 0);
    CHECK_EQ(goro_on_cancel(&hook, set_flag, &jump->hook_ran), 0);
    if (depth < 100) /* always, but a compiler takes longjmp for endless recursion */
        descend_and_jump(jump, depth - 1);
    KEEP_FRAME();
}

static NOINLINE void overwrite_dead_frames(void)
{
    volatile uint8_t junk[16384];
    for (size_t i = 0; i < sizeof junk; i++)
        junk[i] = 0xff;
}

TEST(a_catching_scope_ends_those_that_a_longjmp_skipped)
{
    static Jump jump;
    goro_scope outer, catcher;
    jump.finished = 0;
    goro_scope_begin(&outer, GORO_FOREVER);
    goro_scope_begin_catching(&catcher, GORO_FOREVER);
    if (setjmp(jump.target) == 0)
        descend_and_jump(&jump, 6);
    overwrite_dead_frames();
    CHECK_EQ(goro_scope_end(&catcher), 0);
    CHECK(jump.finished == 6 && !jump.hook_ran);
    CHECK(goro_time_left() == GORO_FOREVER && goro_scope_end(&outer) == 0);
}

static void cancel_scope(void *scope)
{
    goro_scope_cancel(scope);
}

TEST(scopes_inside_a_catching_one_work_as_ever)
{
    goro_scope catcher, inner;
    atomic_int finished = 0;
    memset(&inner, 0xff, sizeof inner);
    goro_scope_begin_catching(&catcher, GORO_FOREVER);
    goro_scope_begin(&inner, GORO_FOREVER);
    CHECK_EQ(goro_scope_go(&inner, await_cancel, &finished), 0);
    start_peer(cancel_scope, &inner);
    CHECK(goro_scope_end(&inner) == 0 && finished == 1);
    join_peers();
    goro_scope_cancel(&inner);
    CHECK_EQ(goro_scope_go(&inner, await_cancel, &finished), -EINVAL);
    goro_scope_begin(&inner, SHORT_TIME);
    CHECK(goro_sleep(LONG_TIME) == -ETIMEDOUT && goro_scope_end(&inner) == -ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&catcher), 0);
}
