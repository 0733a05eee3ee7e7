/* libgomp keeps the team in a thread-local, and runs a share of the loop on the calling thread. */
#include "support.h"

enum {
    TEAMS = 2,
    LOOPS = 5,
    STEPS = 40
};

static goro_chan *steps;

static void drain(UNUSED void *arg)
{
    for (int i = 0; i < TEAMS * LOOPS * STEPS; i++)
        CHECK_EQ(goro_chan_recv(steps, NULL), 0);
}

static void sum_in_parallel(UNUSED void *arg)
{
    for (int loop = 0; loop < LOOPS; loop++) {
        long sum = 0;
#pragma omp parallel for reduction(+ : sum) schedule(static, 2) num_threads(2)
        for (long i = 0; i < STEPS; i++) {
            int thread = thread_id();
            CHECK_EQ(goro_chan_send(steps, NULL), 0);
            CHECK_EQ(thread_id(), thread);
            sum += i;
        }
        CHECK_EQ(sum, STEPS * (STEPS - 1) / 2);
        goro_yield();
    }
}

TEST(a_parallel_loop_sends_on_a_channel)
{
    steps = goro_chan_new(0, 0);
    goro_wg drainer = {0};
    CHECK_EQ(goro_wg_go(&drainer, drain, NULL), 0);
    run_goroutines(TEAMS, sum_in_parallel);
    goro_wg_wait(&drainer);
    goro_chan_unref(steps);
}
