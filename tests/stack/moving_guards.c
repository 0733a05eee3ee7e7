/* Without guard markers there are fewer guards than stacks, and each running stack must have one.
 */
#include "support.h"

#include <sys/mman.h>

static goro_wg parked, release, ended;
static atomic_long unguarded;

static void check_guard(void)
{
    unguarded += !guard_is_below_caller();
}

static void park(void *unused UNUSED)
{
    check_guard();
    goro_wg_done(&parked);
    goro_wg_wait(&release);
    check_guard();
}

/* More than mprotect could guard with every mapping that the process may have. */
static void park_too_many(void)
{
    long count = read_number("/proc/sys/vm/max_map_count", "") / 2;
    if (count > 100000)
        test_skip("vm.max_map_count is too large to reach");
    goro_wg_add(&release, 1);
    goro_wg_add(&parked, (int)count);
    for (long i = 0; i < count; i++)
        CHECK_EQ(goro_wg_go(&ended, park, NULL), 0);
    goro_wg_wait(&parked);
}

static void release_all(void)
{
    goro_wg_done(&release);
    goro_wg_wait(&ended);
    CHECK_EQ(unguarded, 0);
}

static void count_guarded(goro_generator *generator, void *unused UNUSED)
{
    do
        check_guard();
    while (goro_generator_yield(generator, NULL) == 0);
}

TEST_ONCE(each_of_too_many_has_a_guard_whenever_it_runs)
{
    forgo_guard_markers();
    goro_generator *generators[100];
    for (size_t i = 0; i < COUNT_OF(generators); i++)
        generators[i] = goro_generator_new(count_guarded, NULL, 0, 0);
    park_too_many();
    for (int i = 0; i < 1000; i++) /* the program has mappings left */
        CHECK(mmap(NULL, 1, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    for (size_t i = 0; i < COUNT_OF(generators); i++)
        CHECK_EQ(goro_generator_next(generators[i], NULL), 0);
    release_all();
}

static void overflow(void *unused UNUSED)
{
    overflow_stack(NULL);
}

static void overflow_after_too_many(void)
{
    park_too_many();
    run_with(overflow, NULL, (goro_attr){.name = "late"});
}

TEST_ONCE(the_overflow_of_one_more_is_reported)
{
    forgo_guard_markers();
    CHECK_FATAL(overflow_after_too_many, "\"late\" has used up its 256 KiB stack");
}

enum {
    MEMBERS = 300,
    ROUNDS = 20
};

static void yield_and_check(void *unused UNUSED)
{
    goro_yield();
    check_guard();
}

static void take_turns(void *nests)
{
    goro_wg_wait(&release);
    for (int round = 0; round < ROUNDS; round++) {
        int result = nests ? goro_call_with_stack(0, yield_and_check, NULL) : 0;
        CHECK(result == 0 || result == -ENOMEM);
        check_guard();
        yield_and_check(NULL);
    }
}

static void do_nothing(void *unused UNUSED)
{
}

static int share_few_guards(void *unused UNUSED)
{
    /* With the world stopped they reserve their stacks, and get no guards yet. */
    CHECK_EQ(goro_call_with_stack(0, do_nothing, NULL), 0);
    goro_stop_world();
    for (long i = 0; i < MEMBERS; i++)
        CHECK_EQ(goro_wg_go(&ended, take_turns, i % 10 ? NULL : &ended), 0);
    hoard_mappings();
    goro_start_world();
    goro_wg_wait(&ended);
    free_hoard();
    CHECK_EQ(unguarded, 0);
    return 0;
}

/* Nearly every switch then moves a guard, while other threads resume the goroutines that have one.
 */
TEST(a_few_guards_go_round_when_the_program_has_taken_every_mapping)
{
    forgo_guard_markers();
    IN_GOROUTINE(share_few_guards);
}

static void nest(void *depth)
{
    ++*(long *)depth;
    int result = goro_call_with_stack(16 * KIB, nest, depth);
    if (result != 0) {
        CHECK_EQ(result, -ENOMEM);
        goro_wg_add(&parked, 1);
        CHECK_EQ(goro_wg_go(&ended, park, NULL), 0); /* others can still run */
        goro_wg_wait(&parked);
    }
    check_guard();
}

TEST_ONCE(a_recursion_is_refused_when_its_stacks_have_all_the_guards)
{
    forgo_guard_markers();
    long limit = read_number("/proc/sys/vm/max_map_count", "");
    if (limit > 200000)
        test_skip("vm.max_map_count is too large to reach");
    long depth = 0;
    goro_wg_add(&release, 1);
    nest(&depth);
    CHECK(depth > limit / 4 && depth < limit / 2);
    release_all();
}
