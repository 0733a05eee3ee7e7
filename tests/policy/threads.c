/* The reserve and the convoy of src/sched/policy/threads.h, for random mixes of work. */
#include "simulator.h"

static void sleep_at_the_limit(Sim *sim)
{
    sim->max_threads = (unsigned)sim_any_size(sim, 2, 1000);
    int sleepers = sim_between(sim, 1, 4);
    for (int i = 0; i < sleepers; i++)
        sim_spawn(sim, (Task){SLEEPS, .run = 1, .pause = sim_between(sim, 20, 200)});
    sim_run_until(sim, &sim->started, sleepers, SLICE);
    int percent_blocking = 50 * sim_between(sim, 0, 2);
    for (unsigned i = 0; i < 2 * sim->max_threads; i++) {
        bool blocks = sim_between(sim, 1, 100) <= percent_blocking;
        sim_spawn(sim, blocks ? (Task){BLOCKS, .run = 1} : (Task){.run = FOR_EVER});
    }

    /* All threads but the reserve are put to work: a third at most, and no more than four. */
    int reserve = (int)time_min((sim->max_threads + 1) / 3, 4);
    int most_started = sleepers + (int)sim->max_threads - reserve;
    sim_run_until(sim, &sim->started, most_started,
                  (3L * sim->max_threads / sim->procs + 3) * SLICE);
    sim_forget(sim);
    sim_run(sim, 20 * SLICE);
    CHECK_EQ(sim->started, most_started);
    CHECK_OP(sim->wakes, >=, 15 * sleepers);
    CHECK_OP(sim->longest_wait, <, STEPS(HEAVY_RUN));
}

TEST_ONCE(at_the_limit_the_reserve_serves_those_who_are_woken)
{
    for_each_seed(60, sleep_at_the_limit);
}

static void finish_at_the_limit(Sim *sim)
{
    sim->max_threads = (unsigned)sim_any_size(sim, 1, 64);
    long work = 0;
    for (int i = 0; i < 100; i++)
        work += sim_spawn(sim, (Task){.run = sim_any_size(sim, 1, 3 * SLICE)})->run;
    sim_run_until(sim, &sim->ended, sim->spawned, work + 1);
}

TEST_ONCE(any_limit_lets_all_jobs_finish)
{
    for_each_seed(40, finish_at_the_limit);
}

static void queue_for_a_mutex(Sim *sim)
{
    int jobs = 20000;
    Task job = {LOCKS, .run = 1, .pause = sim_any_size(sim, 2, STEPS(HEAVY_RUN) / 2)};
    sim_spawn_many(sim, jobs, job);
    /* The mutex is never left free for want of a job. */
    sim_run_until(sim, &sim->ended, jobs, (long)jobs * job.pause + SLICE);
    CHECK_OP(sim->most_threads, <, 500);
}

TEST_ONCE(a_convoy_that_moves_takes_few_threads)
{
    for_each_seed(12, queue_for_a_mutex);
}

/* Meanwhile, other threads may come and go at some other mutex. */
static void wait_for_the_last_job(Sim *sim)
{
    int jobs = sim_any_size(sim, 200, 4000);
    bool has_traffic = sim_between(sim, 0, 1);
    sim->mutex_is_stuck = true;
    sim_spawn_many(sim, jobs, (Task){LOCKS, .run = 1, .pause = 1});
    while (sim->started < jobs) {
        CHECK_OP(sim->now, <, (jobs / (int)CONVOY_GROWTH + 1) * 2 * SLICE);
        if (has_traffic)
            convoy_join(&sim->convoy);
        sim_run(sim, sim_between(sim, 1, 10));
        if (has_traffic)
            convoy_leave(&sim->convoy);
        sim_run(sim, 1);
    }

    sim->mutex_is_stuck = false;
    sim_run_until(sim, &sim->ended, jobs, 2L * jobs + SLICE);
    CHECK_EQ(sim->convoy.waiters, 0);
    CHECK_OP(sim->convoy.extension, <=, CONVOY_GROWTH);
}

TEST_ONCE(a_convoy_that_stands_still_grows_and_later_shrinks)
{
    for_each_seed(30, wait_for_the_last_job);
}
