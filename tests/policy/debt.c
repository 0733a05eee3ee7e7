/* Who counts as light, by src/sched/policy/debt.h. Times here are nanoseconds. */
#include "simulator.h"

enum {
    ROUNDS = 20000
};

typedef struct History {
    int64_t now;
    Debt debt;
} History;

static History any_history(Sim *sim)
{
    return (History){SECOND + sim_between(sim, 0, SECOND), (Debt)sim_between(sim, 0, DEBT_MAX)};
}

static void run_for(History *history, int64_t time)
{
    history->now += time;
    history->debt = debt_after_run(history->debt, history->now, time);
}

static void sleep_for(History *history, int64_t time)
{
    history->now += time;
    history->debt = debt_after_sleep(history->debt, history->now, time);
}

/* In how many of ROUNDS wakes it is light, if it sleeps `ratio` times as long as it runs. Runs may
 * be far shorter than DEBT_UNIT. */
static int light_wakes(Sim *sim, int ratio)
{
    History history = any_history(sim);
    int longest_run = sim_any_size(sim, 2 * MICROSECOND, HEAVY_RUN / 2);
    bool in_calls = sim_between(sim, 0, 1);
    int light = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t run = sim_between(sim, longest_run / 2, longest_run);
        history.now += sim_between(sim, 0, MILLISECOND); /* it waits for a P */
        if (in_calls) {
            history.now += run + ratio * run;
            history.debt = debt_after_calls(history.debt, history.now, run, ratio * run);
        } else {
            run_for(&history, run);
            sleep_for(&history, ratio * run);
        }
        light += debt_class(history.debt) == WORK_LIGHT;
    }
    return light;
}

static void judge_by_share(Sim *sim)
{
    CHECK_OP(light_wakes(sim, sim_between(sim, 7, 100)), >, ROUNDS * 9 / 10);
    CHECK_OP(light_wakes(sim, sim_between(sim, 0, 2)), <, ROUNDS / 10);
}

TEST_ONCE(the_share_of_time_that_it_runs_decides_however_short_the_runs)
{
    for_each_seed(60, judge_by_share);
}

static void run_long_then_reform(Sim *sim)
{
    History history = any_history(sim);
    run_for(&history, sim_any_size(sim, HEAVY_RUN, SECOND));
    sleep_for(&history, sim_any_size(sim, 1, SECOND));
    CHECK_EQ(debt_class(history.debt), WORK_BUSY);

    run_for(&history, sim_any_size(sim, 1, HEAVY_RUN - 1));
    sleep_for(&history, TIME_SLICE / 2);
    CHECK_EQ(debt_class(history.debt), WORK_LIGHT);
}

TEST_ONCE(a_long_run_is_forgiven_after_a_short_one_and_a_sleep)
{
    for_each_seed(400, run_long_then_reform);
}

static void sleep_long_then_run(Sim *sim)
{
    History history = any_history(sim);
    sleep_for(&history, 3600 * SECOND);
    for (int64_t used = 0, run; used < HEAVY_RUN + DEBT_UNIT; used += run) {
        run = sim_any_size(sim, 100, HEAVY_RUN - 1);
        run_for(&history, run);
    }
    CHECK_EQ(debt_class(history.debt), WORK_BUSY);
}

TEST_ONCE(no_sleep_earns_more_than_one_heavy_run)
{
    for_each_seed(400, sleep_long_then_run);
}
