/* Which preempted thread gets a P next. */
#include "sched/procs/handoff.h"
#include "test.h"

enum {
    PATIENCE = 8,
    THREADS = 12
};

static Machine threads[THREADS];
static MachineList list;

static void suspend(long index, int cpu)
{
    threads[index].sleeps_on = cpu;
    machine_list_push(&list, &threads[index]);
}

static long take(int cpu)
{
    return handoff_take_preempted(&list, cpu, PATIENCE) - threads;
}

TEST_ONCE(prefers_the_oldest_on_the_same_cpu)
{
    suspend(0, 1);
    suspend(1, 0);
    suspend(2, 0);
    CHECK_OP(take(0), ==, 1);
    CHECK_OP(take(0), ==, 2);
    suspend(3, 1);
    CHECK_OP(list.length, ==, 2);
    CHECK_OP(take(1), ==, 0);
    CHECK_OP(take(0), ==, 3);
    CHECK(!list.head && list.length == 0);
}

/* Two CPUs take turns; two threads start on one, and all the rest on the other. */
TEST_ONCE(an_uneven_start_gives_even_shares)
{
    enum {
        TURNS_EACH = 1000
    };
    for (int count = 3; count <= THREADS; count++) {
        long running[2] = {0, 1};
        int turns[THREADS] = {0};
        list = (MachineList){0};
        for (int i = 0; i < count; i++)
            threads[i].places_lost = 0;
        for (int i = 2; i < count; i++)
            suspend(i, i == 2);
        for (int turn = 0; turn < count * TURNS_EACH; turn++) {
            int cpu = turn % 2;
            long next = take(cpu);
            suspend(running[cpu], cpu);
            running[cpu] = next;
            turns[next]++;
        }
        for (int i = 0; i < count; i++)
            CHECK_OP(turns[i], >=, TURNS_EACH - 2 * PATIENCE);
    }
}

TEST_ONCE(places_won_long_ago_do_not_lengthen_a_wait)
{
    for (int job = 0; job < 100; job++) {
        threads[1].places_lost = 0;
        suspend(1, 1);
        suspend(0, 0);
        CHECK_OP(take(0), ==, 0);
        CHECK_OP(take(1), ==, 1);
    }
    suspend(0, 0);
    suspend(1, 1);
    for (int overtaken = 1; take(1) != 0; overtaken++) {
        CHECK_OP(overtaken, <=, 2 * PATIENCE);
        suspend(1, 1);
    }
}

TEST_ONCE(places_lost_to_threads_that_have_gone_are_forgotten)
{
    threads[0].places_lost = threads[1].places_lost = PATIENCE;
    suspend(0, 0);
    suspend(1, 1);
    for (unsigned turn = 0; turn < 2 * OVERTAKING_MEMORY; turn++) {
        int cpu = list.head->sleeps_on;
        suspend(take(cpu), cpu);
    }
    CHECK_OP(take(1), ==, 1);
}
