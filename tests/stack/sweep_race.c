/* A goroutine moves on between the sweeper's looks at it. The test has its own copy of the sweeper,
 * in which jitter() lets it do so. */
#include "test.h"

#include <goro.h>

#include <pthread.h>
#include <sched.h>

#define GORO_JITTER
#define jitter let_owner_move
#define cold_sweep_begin copy_of_sweep_begin
#define cold_sweep_continue copy_of_sweep_continue
#define cold_sweep_tally copy_of_sweep_tally
#include "sched/run/cold_stacks.c" /* NOLINT(bugprone-suspicious-include) */
#include "sched/state/machine.h"

#define SPIN_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    sched_yield()

typedef enum Stage {
    STAGE_STARTING,
    STAGE_IN_GENERATOR,
    STAGE_SWEEPING,
    STAGE_LEAVING,
    STAGE_RETURNING,
} Stage;

static _Atomic Stage stage;
static goro_wg release, ended;
static const Goroutine *walker; /* both set before STAGE_IN_GENERATOR */
static const Stack *generators_stack;

static const Stack *innermost_stack(void)
{
    return *(Stack *const volatile *)&walker->stack;
}

void let_owner_move(void)
{
    if (stage == STAGE_SWEEPING) {
        stage = STAGE_LEAVING;
        SPIN_UNTIL(LOAD_ACQUIRE(&walker->context.frame));
    } else if (stage == STAGE_LEAVING) {
        stage = STAGE_RETURNING;
        SPIN_UNTIL(innermost_stack() == generators_stack);
    }
}

/* Uninstrumented, so that its array is on the real stack. */
__attribute__((no_sanitize("address"))) static void generate(goro_generator *generator, void *arg)
{
    (void)arg;
    volatile char belongings[128 << 10];
    for (size_t i = 0; i < sizeof belongings; i++)
        belongings[i] = 1;
    generators_stack = innermost_stack();
    stage = STAGE_IN_GENERATOR;
    SPIN_UNTIL(stage == STAGE_LEAVING);
    CHECK_EQ(goro_generator_yield(generator, NULL), 0);
    for (size_t i = 0; i < sizeof belongings; i++)
        CHECK_EQ(belongings[i], 1);
}

static void leave_wait_and_return(void *arg)
{
    (void)arg;
    walker = LOAD_RELAXED(&machine_current()->current);
    goro_generator *generator = goro_generator_new(generate, NULL, 0, 0);
    CHECK_EQ(goro_generator_next(generator, NULL), 0);
    goro_wg_wait(&release);
    CHECK_EQ(goro_generator_next(generator, NULL), -EPIPE);
    goro_generator_free(generator);
}

static void *release_walker(void *unused)
{
    SPIN_UNTIL(stage == STAGE_RETURNING);
    goro_wg_done(&release);
    return unused;
}

TEST_ONCE(a_generator_that_is_resumed_under_the_mark_keeps_its_frames)
{
    goro_wg_add(&release, 1);
    pthread_t releaser;
    CHECK_EQ(pthread_create(&releaser, NULL, release_walker, NULL), 0);
    CHECK_EQ(goro_wg_go(&ended, leave_wait_and_return, NULL), 0);
    SPIN_UNTIL(stage == STAGE_IN_GENERATOR);

    lock_acquire(&stack_blocks_lock, RANK_OBJECT); /* which keeps the real sweeper out */
    stage = STAGE_SWEEPING;
    CHECK(discard_unused(generators_stack));
    lock_release(&stack_blocks_lock, RANK_OBJECT);
    CHECK_EQ(stage, STAGE_RETURNING);
    goro_wg_wait(&ended);
    CHECK_EQ(pthread_join(releaser, NULL), 0);
}
