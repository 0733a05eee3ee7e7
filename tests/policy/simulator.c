#include "simulator.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_TASKS = 30000
};

static void push(Queue *queue, Task *task)
{
    task->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
    queue->length++;
}

static void push_first(Queue *queue, Task *task)
{
    task->next = queue->first;
    if (!queue->first)
        queue->last = task;
    queue->first = task;
    queue->length++;
}

static Task *pop(Queue *queue)
{
    Task *task = queue->first;
    if (task) {
        queue->first = task->next;
        queue->length--;
    }
    return task;
}

int sim_between(Sim *sim, int low, int high)
{
    return low + (int)roll(&sim->dice, (uint32_t)(high - low + 1));
}

int sim_any_size(Sim *sim, int low, int high)
{
    int doublings = 0;
    while (low << (doublings + 1) < high)
        doublings++;
    int least = low << sim_between(sim, 0, doublings);
    return sim_between(sim, least, (int)time_min(2 * least, high));
}

static void make_runnable(Sim *sim, Task *task)
{
    bool is_long = task->long_odds && sim_between(sim, 1, task->long_odds) == 1;
    task->left = is_long ? SLICE / 2 : task->run;
    task->since = sim->now;
    push(&sim->runnable[debt_class(task->debt)], task);
}

Task *sim_spawn(Sim *sim, Task task)
{
    CHECK(sim->spawned < MOST_TASKS && task.run > 0);
    CHECK(task.habit != SLEEPS || (task.pause > 0 && task.pause <= LONGEST_SLEEP));
    Task *spawned = &sim->tasks[sim->spawned++];
    *spawned = task;
    spawned->debt = DEBT_UNSTARTED;
    make_runnable(sim, spawned);
    return spawned;
}

void sim_spawn_many(Sim *sim, int count, Task task)
{
    for (int i = 0; i < count; i++)
        sim_spawn(sim, task);
}

void sim_spawn_light(Sim *sim, int percent)
{
    for (int wanted = 100 * percent * sim->procs; wanted > 0;) {
        int run = sim_between(sim, 1, 4);
        int pause = sim_between(sim, 10 * run, 40 * run);
        sim_spawn(sim, (Task){.habit = SLEEPS, .run = run, .pause = pause});
        wanted -= 10000 * run / (run + pause);
    }
}

/* The classes whose first task has a thread, or may take one. */
static WorkSet waiting_work(const Sim *sim)
{
    unsigned spares = sim->max_threads - sim->threads;
    WorkSet work = 0;
    for (unsigned work_class = 0; work_class < WORK_CLASSES; work_class++) {
        const Task *first = sim->runnable[work_class].first;
        if (first && (first->has_thread || spares > 0))
            work |= WORK_SET(work_class);
    }
    bool may_start = starts_allowed(sim->max_threads, spares, &sim->convoy) == STARTS_OPEN;
    return may_start ? work : work & ~WORK_SET(WORK_NEW);
}

static bool finishing_comes_first(const Sim *sim)
{
    return shares_is_crowd(sim->runnable[WORK_PREEMPTED].length, (unsigned)sim->procs) &&
           (waiting_work(sim) & WORK_SET(WORK_NEW));
}

static void settle_job_credit(Sim *sim, SimProc *p, int64_t earned)
{
    if (!(waiting_work(sim) & WORK_SET(WORK_NEW)))
        sim->job_credit = 0;
    else if (finishing_comes_first(sim))
        sim->job_credit = shares_hold_starts(&p->shares, sim->job_credit + earned);
}

static void note_wait(Sim *sim, Task *task)
{
    int wait = sim->now - task->since;
    if (task->debt == DEBT_UNSTARTED) {
        task->debt = DEBT_AT_START;
        sim->started++;
    } else if (task->habit == SLEEPS && task->run < STEPS(HEAVY_RUN) && !task->long_odds) {
        sim->wakes++;
        sim->slow_wakes += wait >= STEPS(HEAVY_RUN);
        sim->longest_wait = (int)time_max(sim->longest_wait, wait);
    }
}

static void begin_turn(Sim *sim, SimProc *p, WorkClass work_class)
{
    Task *task = pop(&sim->runnable[work_class]);
    CHECK(task);
    note_wait(sim, task);
    sim->threads += !task->has_thread;
    sim->most_threads = (unsigned)time_max(sim->most_threads, sim->threads);
    task->has_thread = true;
    task->ran = 0;
    p->turn = (Turn){task, work_class, sim->slowdown * sim_between(sim, SLICE, LATEST_SLICE)};
}

static void charge(SimProc *p)
{
    shares_charge(&p->shares, p->turn.work_class, p->uncharged * STEP);
    p->uncharged = 0;
}

static bool light_may_borrow(const Sim *sim, const SimProc *p)
{
    return sim->runnable[WORK_LIGHT].first && !p->shares.light_paused &&
           (waiting_work(sim) & WORK_SET(WORK_LIGHT));
}

static void choose(Sim *sim, SimProc *p)
{
    if (p->lender.task && light_may_borrow(sim, p)) {
        begin_turn(sim, p, WORK_LIGHT);
    } else if (p->lender.task) {
        p->turn = p->lender;
        p->lender.task = NULL;
    } else if (waiting_work(sim)) {
        WorkClass work_class = shares_choose(&p->shares, waiting_work(sim));
        CHECK_EQ(shares_choose(&p->shares, waiting_work(sim)), work_class);
        CHECK(work_class == WORK_LIGHT || !light_may_borrow(sim, p));
        begin_turn(sim, p, work_class);
    } else {
        p->shares = (Shares){0};
    }
}

static void consider_loan(Sim *sim, SimProc *p)
{
    if (!p->turn.task || p->turn.work_class == WORK_LIGHT || p->uncharged < STEPS(LOAN_PATIENCE))
        return;
    if (!light_may_borrow(sim, p))
        return;
    charge(p);
    p->lender = p->turn;
    begin_turn(sim, p, WORK_LIGHT);
}

static void leave_thread(Sim *sim, Task *task)
{
    task->has_thread = false;
    sim->threads--;
}

static void end_run(Sim *sim, SimProc *p, Task *task)
{
    task->debt = debt_after_run(task->debt, sim->now * STEP, task->ran * STEP);
    int64_t job_time = (task->preempted_time + task->ran) * STEP;
    if (task->preempted_time)
        settle_job_credit(sim, p, shares_credit_for_job(job_time, job_time / sim->slowdown));
    task->preempted_time = 0;
    task->runs++;
    if (task->habit == SLEEPS) {
        leave_thread(sim, task);
        push(&sim->sleeping[(sim->now + task->pause) % (LONGEST_SLEEP + 1)], task);
    } else if (task->habit == LOCKS && task->runs == 1) {
        if (sim->mutex.first)
            convoy_join(&sim->convoy);
        push(&sim->mutex, task);
    } else if (task->habit != BLOCKS) {
        leave_thread(sim, task);
        sim->ended++;
    }
}

static void preempt(Sim *sim, SimProc *p, Task *task)
{
    settle_job_credit(sim, p, 0);
    int since_first = task->preempted_time ? task->preempted_time + task->ran : 0;
    task->preempted_time = since_first ? since_first : 1;
    task->debt = DEBT_LONG_RUN;
    task->slices++;
    bool stays_first =
        finishing_comes_first(sim) && shares_job_stays_first(since_first * STEP / sim->slowdown);
    (stays_first ? push_first : push)(&sim->runnable[WORK_PREEMPTED], task);
}

static void advance(Sim *sim, SimProc *p)
{
    Task *task = p->turn.task;
    if (!task)
        return;
    task->ran++;
    p->uncharged++;
    sim->used[p->turn.work_class]++;
    task->left -= task->left != FOR_EVER;
    if (task->left > 0 && --p->turn.slice_left > 0)
        return;
    charge(p);
    p->turn.task = NULL;
    if (task->left == 0)
        end_run(sim, p, task);
    else
        preempt(sim, p, task);
}

static void advance_mutex(Sim *sim)
{
    if (!sim->mutex.first || sim->mutex_is_stuck || ++sim->held_for < sim->mutex.first->pause)
        return;
    Task *holder = pop(&sim->mutex);
    holder->debt = debt_after_calls(holder->debt, sim->now * STEP, 0, sim->held_for * STEP);
    make_runnable(sim, holder);
    sim->held_for = 0;
    if (sim->mutex.first)
        convoy_leave(&sim->convoy);
}

static void step(Sim *sim)
{
    for (Task *task; (task = pop(&sim->sleeping[sim->now % (LONGEST_SLEEP + 1)]));) {
        task->debt = debt_after_sleep(task->debt, sim->now * STEP, task->pause * STEP);
        make_runnable(sim, task);
    }
    advance_mutex(sim);
    if (sim->now % STEPS(SYSMON_TICK) == 0 && convoy_is_full(&sim->convoy) &&
        sim->runnable[WORK_NEW].first)
        convoy_review(&sim->convoy, SYSMON_TICK);

    SimProc *end = sim->proc + sim->procs;
    for (SimProc *p = sim->proc; p < end; p++) {
        if (!p->turn.task)
            choose(sim, p);
    }
    for (SimProc *p = end - 1; p >= sim->proc && sim->runnable[WORK_LIGHT].first; p--)
        consider_loan(sim, p);
    sim->now++;
    for (SimProc *p = sim->proc; p < end; p++)
        advance(sim, p);
}

void sim_run(Sim *sim, int steps)
{
    for (int i = 0; i < steps; i++)
        step(sim);
}

void sim_run_until(Sim *sim, const int *count, int goal, long limit)
{
    for (long steps = 0; *count < goal; steps++) {
        if (steps == limit)
            test_fail(__FILE__, __LINE__, "only %d of %d after %ld steps", *count, goal, limit);
        step(sim);
    }
}

void sim_forget(Sim *sim)
{
    for (int work_class = 0; work_class < WORK_CLASSES; work_class++)
        sim->used[work_class] = 0;
    sim->wakes = sim->slow_wakes = sim->longest_wait = 0;
}

void for_each_seed(int seeds, void (*property)(Sim *))
{
    static Task tasks[MOST_TASKS];
    static Sim sim;
    const char *text = getenv("POLICY_SEED");
    uint64_t first = text ? strtoull(text, NULL, 10) : 0;
    for (uint64_t seed = first; seed < first + (uint64_t)test_scaled(seeds); seed++) {
        Dice dice = {seed};
        sim = (Sim){.dice = split(&dice),
                    .slowdown = 1,
                    .max_threads = DEFAULT_MAX_THREADS,
                    .tasks = tasks};
        sim.procs = seed == 0 ? 1 : seed == 1 ? MOST_PROCS : sim_any_size(&sim, 1, MOST_PROCS);
        printf("POLICY_SEED=%llu: %d Ps\n", (unsigned long long)seed, sim.procs);
        (void)fflush(stdout);
        property(&sim);
    }
}
