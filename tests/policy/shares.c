/* The bounds of src/sched/policy/shares.h, for random mixes of work. */
#include "simulator.h"

enum {
    MOST_JOBS = 5000
};

static const Task endless = {.run = FOR_EVER};

static Task finite_job(Sim *sim)
{
    return (Task){.run = sim_between(sim, LATEST_SLICE + 1, STEPS(FINISH_EFFORT))};
}

/* Tasks that compute for part of a slice, and hardly sleep. */
static void spawn_busy(Sim *sim, int count)
{
    for (int i = 0; i < count; i++) {
        int run = sim_between(sim, STEPS(HEAVY_RUN), SLICE - 1);
        sim_spawn(sim, (Task){.habit = SLEEPS, .run = run, .pause = sim_between(sim, 1, 4)});
    }
}

/* Enough to keep every P busy for good. */
static void spawn_heavy_mix(Sim *sim)
{
    int jobs = sim_any_size(sim, 2 * sim->procs, MOST_JOBS);
    int percent_finite = sim_between(sim, 0, 100);
    spawn_busy(sim, sim_between(sim, 0, 1) * sim_between(sim, 1, 4 * sim->procs));
    sim_spawn_many(sim, 2 * sim->procs, endless);
    for (int i = 2 * sim->procs; i < jobs; i++)
        sim_spawn(sim, sim_between(sim, 1, 100) <= percent_finite ? finite_job(sim) : endless);
}

/* Lets all that has been spawned run, and earn its class. */
static void settle(Sim *sim)
{
    sim_run_until(sim, &sim->started, sim->spawned, FOR_EVER);
    sim_run(sim, 5 * SLICE);
    sim_forget(sim);
}

/* Enough for one P to go through many rounds, and no more work than that for 128. */
static void run_a_while(Sim *sim)
{
    sim_run(sim, (20 + 500 / sim->procs) * SLICE);
}

static long percent_used(const Sim *sim, WorkSet work)
{
    long part = 0, all = 0;
    for (unsigned work_class = 0; work_class < WORK_CLASSES; work_class++) {
        all += sim->used[work_class];
        part += work & WORK_SET(work_class) ? sim->used[work_class] : 0;
    }
    return 100 * part / all;
}

static void light_among_heavy(Sim *sim)
{
    sim_spawn_light(sim, sim_between(sim, 1, 25));
    settle(sim);
    spawn_heavy_mix(sim);
    run_a_while(sim);
    CHECK_OP(sim->wakes, >, 100);
    CHECK_OP(100 * sim->slow_wakes, <, sim->wakes);
    CHECK_OP(sim->longest_wait, <, STEPS(50 * MILLISECOND));
}

TEST_ONCE(light_work_never_waits_behind_heavy_work)
{
    for_each_seed(60, light_among_heavy);
}

static void light_among_impostors(Sim *sim)
{
    sim_spawn_light(sim, sim_between(sim, 1, 15));
    sim_spawn_many(sim, sim->procs, (Task){SLEEPS, .run = 1, .pause = 2 * SLICE, .long_odds = 4});
    settle(sim);
    spawn_heavy_mix(sim);
    run_a_while(sim);
    CHECK_OP(sim->longest_wait, <, STEPS(50 * MILLISECOND));
    CHECK_OP(percent_used(sim, WORK_SET(WORK_LIGHT)), <=, 50);
}

TEST_ONCE(light_work_that_turns_out_heavy_holds_nobody_up_for_long)
{
    for_each_seed(40, light_among_impostors);
}

static void overrun_again_and_again(Sim *sim)
{
    Shares shares = {0};
    const WorkSet waiting = WORK_SET(WORK_LIGHT) | WORK_SET(WORK_PREEMPTED);
    int64_t used = 0;
    int runs = 0;
    for (; shares_choose(&shares, waiting) == WORK_LIGHT; runs++) {
        int64_t run = sim_between(sim, SLICE / 2, LATEST_SLICE) * STEP;
        shares_charge(&shares, WORK_LIGHT, run);
        used += run;
    }
    CHECK_OP(runs, >, 1);
    CHECK_OP(used, <=, LIGHT_BURST + 2 * TIME_SLICE + LATEST_SLICE * STEP);
}

TEST_ONCE(one_overrun_does_not_pause_light_work_but_several_do)
{
    for_each_seed(100, overrun_again_and_again);
}

static void overrun_beside_heavy_work(Sim *sim)
{
    Shares shares = {0};
    const WorkSet waiting = ALL_WORK & ~WORK_SET(WORK_NEW);
    int64_t used[WORK_CLASSES] = {0}, all = 0;
    int64_t run = sim_between(sim, 2 * STEPS(HEAVY_RUN), SLICE) * STEP;
    for (; all < 200 * TIME_SLICE; all += run) {
        WorkClass work_class = shares_choose(&shares, waiting);
        shares_charge(&shares, work_class, HEAVY_RUN);
        shares_charge(&shares, work_class == WORK_LIGHT ? WORK_OVERRUN : work_class,
                      run - HEAVY_RUN);
        used[work_class] += run;
    }
    CHECK_OP(100 * used[WORK_BUSY] / all, >=, 18);
    CHECK_OP(100 * used[WORK_PREEMPTED] / all, >=, 18);
}

TEST_ONCE(endless_overruns_leave_each_heavy_class_a_share)
{
    for_each_seed(40, overrun_beside_heavy_work);
}

static void greedy_light_among_heavy(Sim *sim)
{
    sim_spawn_light(sim, sim_between(sim, 100, 300));
    settle(sim);
    spawn_heavy_mix(sim);
    sim_run(sim, 5 * SLICE);
    sim_forget(sim);
    run_a_while(sim);
    CHECK_OP(percent_used(sim, WORK_SET(WORK_LIGHT)), <=, 52);
    CHECK_OP(percent_used(sim, WORK_SET(WORK_LIGHT)), >=, 45);
}

TEST_ONCE(light_work_that_wants_everything_gets_half)
{
    for_each_seed(40, greedy_light_among_heavy);
}

static void catch_up_after_a_burst(Sim *sim)
{
    sim_spawn_light(sim, sim_between(sim, 30, 40));
    settle(sim);
    spawn_heavy_mix(sim);
    for (int i = 0; i < sim->procs; i++)
        sim->proc[i].shares.light_spent = LIGHT_BURST;
    sim_run(sim, 20 * SLICE);
    sim_forget(sim);
    run_a_while(sim);
    CHECK_OP(100 * sim->slow_wakes, <, sim->wakes);
}

TEST_ONCE(light_work_that_wants_less_than_half_catches_up_after_a_pause)
{
    for_each_seed(30, catch_up_after_a_burst);
}

static void three_heavy_classes(Sim *sim)
{
    sim_spawn_light(sim, sim_between(sim, 0, 1) * sim_between(sim, 1, 200));
    spawn_busy(sim, sim->procs * sim_between(sim, 2, 8));
    sim_spawn_many(sim, sim->procs * sim_between(sim, 2, 8), endless);
    settle(sim);
    sim_spawn_many(sim, MOST_JOBS, endless);
    run_a_while(sim);
    CHECK_OP(sim->started, <, sim->spawned);
    sim->used[WORK_LIGHT] = 0;
    CHECK_OP(percent_used(sim, WORK_SET(WORK_NEW)), >=, 44);
    CHECK_OP(percent_used(sim, WORK_SET(WORK_BUSY)), >=, 20);
    CHECK_OP(percent_used(sim, WORK_SET(WORK_PREEMPTED)), >=, 20);
}

TEST_ONCE(the_heavy_classes_share_by_their_weights)
{
    for_each_seed(40, three_heavy_classes);
}

static void check_even_turns(Sim *sim, Task *jobs, int count)
{
    for (int i = 0; i < count; i++)
        jobs[i].slices = 0;
    sim_run(sim, (2 * count / sim->procs + 2) * LATEST_SLICE);
    int fewest = FOR_EVER, most = 0;
    for (int i = 0; i < count; i++) {
        fewest = (int)time_min(fewest, jobs[i].slices);
        most = (int)time_max(most, jobs[i].slices);
    }
    CHECK_OP(fewest, >, 0);
    CHECK_OP(most - fewest, <=, 2);
}

static void start_endless_jobs(Sim *sim)
{
    int jobs = sim->procs % MOST_PROCS <= 1 ? MOST_JOBS : sim_any_size(sim, sim->procs, MOST_JOBS);
    sim_spawn_many(sim, jobs, endless);
    sim_run_until(sim, &sim->started, jobs, 3L * jobs * SLICE / sim->procs);
    /* No job has stayed at the front for much more than FINISH_EFFORT. */
    for (int i = 0; i < jobs; i++)
        CHECK_OP(sim->tasks[i].slices, <=, 3 * FINISH_EFFORT / TIME_SLICE);
    check_even_turns(sim, sim->tasks, jobs);
}

TEST_ONCE(start_up_is_linear_and_then_all_take_turns)
{
    for_each_seed(16, start_endless_jobs);
}

static void start_beside_busy_work(Sim *sim)
{
    spawn_busy(sim, sim->procs * sim_between(sim, 1, 8));
    settle(sim);
    int jobs = sim_any_size(sim, 4 * sim->procs, MOST_JOBS);
    sim_spawn_many(sim, jobs, endless);
    sim_run_until(sim, &sim->started, sim->spawned, 3L * jobs * SLICE / sim->procs + LATEST_SLICE);
}

TEST_ONCE(start_up_is_linear_beside_busy_work)
{
    for_each_seed(20, start_beside_busy_work);
}

static void start_latecomers(Sim *sim)
{
    sim_spawn_many(sim, sim_any_size(sim, sim->procs, 1000), endless);
    settle(sim);
    for (int i = 0; i < 20; i++) {
        sim_spawn(sim, sim_between(sim, 0, 1) ? endless : (Task){.run = 1});
        sim_run_until(sim, &sim->started, sim->spawned, 2L * LATEST_SLICE + 1);
        sim_run(sim, sim_between(sim, LATEST_SLICE, 3 * SLICE));
    }
}

TEST_ONCE(a_later_goroutine_starts_within_two_slices)
{
    for_each_seed(30, start_latecomers);
}

static void idle_then_flood(Sim *sim)
{
    int old_jobs = sim->procs * sim_between(sim, 2, 6);
    sim_spawn_many(sim, old_jobs, endless);
    run_a_while(sim);
    sim_forget(sim);
    spawn_busy(sim, 4 * sim->procs);
    sim_spawn_many(sim, MOST_JOBS, (Task){.run = SLICE / 2});
    sim_run(sim, 12 * SLICE);
    CHECK_OP(percent_used(sim, WORK_SET(WORK_PREEMPTED)), >=, 15);
}

TEST_ONCE(a_class_with_nothing_to_run_saves_nothing_up)
{
    for_each_seed(30, idle_then_flood);
}

static void finish_jobs(Sim *sim)
{
    int jobs = 400 + 60 * sim->procs;
    Task job = finite_job(sim);
    sim->slowdown = sim_between(sim, 1, 3);
    job.run *= sim->slowdown;
    sim_spawn_many(sim, jobs, job);
    sim_run_until(sim, &sim->ended, jobs, (long)(jobs / sim->procs + 2) * job.run);
    /* A crowd, and those that start before the first job has earned any credit. */
    CHECK_OP(sim->most_threads, <=, 30 * sim->procs);
}

TEST_ONCE(jobs_that_finish_need_few_threads_even_on_a_busy_machine)
{
    for_each_seed(12, finish_jobs);
}

static void finish_jobs_beside_busy_work(Sim *sim)
{
    spawn_busy(sim, 2 * sim->procs);
    settle(sim);
    sim_spawn_many(sim, MOST_JOBS, finite_job(sim));
    sim_run(sim, 60 * SLICE);
    sim_forget(sim);
    run_a_while(sim);
    CHECK_OP(percent_used(sim, WORK_SET(WORK_BUSY)), >=, 20);
}

TEST_ONCE(finishing_jobs_takes_nothing_from_busy_work)
{
    for_each_seed(20, finish_jobs_beside_busy_work);
}

static void run_on_in_pieces(Sim *sim)
{
    Shares shares = {0};
    for (int pieces = sim_between(sim, 1, 20); pieces > 0; pieces--)
        shares_charge(&shares, WORK_BUSY, sim_any_size(sim, 1, 20 * SLICE) * STEP);
    const WorkSet heavy = ALL_WORK & ~WORK_SET(WORK_LIGHT);
    int slices = 0;
    for (WorkClass next; (next = shares_choose(&shares, heavy)) != WORK_BUSY; slices++)
        shares_charge(&shares, next, TIME_SLICE);
    CHECK_OP(slices, <=, 16);
}

TEST_ONCE(a_run_of_any_length_holds_its_class_back_for_a_few_slices)
{
    for_each_seed(100, run_on_in_pieces);
}

static void yield_to_the_others(Sim *sim)
{
    Shares shares = {0};
    const WorkSet heavy = ALL_WORK & ~WORK_SET(WORK_LIGHT);
    for (int turn = 0; turn < 100; turn++) {
        WorkClass yielder = shares_choose(&shares, heavy);
        shares_charge(&shares, yielder, sim_any_size(sim, 1, SLICE) * STEP);
        shares_give_way(&shares, yielder);
        for (WorkClass other = WORK_NEW; other < WORK_CLASSES; other++) {
            Shares copy = shares;
            CHECK_EQ(shares_choose(&copy, WORK_SET(yielder) | WORK_SET(other)), other);
        }
    }
}

TEST_ONCE(a_class_that_gives_way_goes_after_each_other)
{
    for_each_seed(40, yield_to_the_others);
}
