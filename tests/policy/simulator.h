/* A scheduler with no threads and no clock, in which src/sched/policy makes every decision. It has
 * one queue for each class, and preempts, lends and charges Ps as src/sched/procs does. All times
 * here are counts of steps. */
#pragma once

#include "dice.h"
#include "sched/policy/shares.h"
#include "sched/policy/threads.h"
#include "test.h"

#define STEP (50 * MICROSECOND)
#define STEPS(time) ((int)((time) / STEP))

enum {
    SLICE = STEPS(TIME_SLICE),
    LATEST_SLICE = SLICE + STEPS(4 * MILLISECOND), /* it ends at the kernel's next tick */
    LONGEST_SLEEP = 4095,
    MOST_PROCS = 128,
    FOR_EVER = INT32_MAX
};

/* What a task does after each run. */
typedef enum Habit {
    ENDS,
    SLEEPS,
    BLOCKS, /* for good, on its thread */
    LOCKS,  /* the one mutex, which it holds for `pause` without a P; then it runs again and ends */
} Habit;

typedef struct Task {
    Habit habit;
    int run;       /* the length of each run, or FOR_EVER */
    int pause;     /* of each sleep, or with the mutex */
    int long_odds; /* unless 0, one run in so many is half a slice long instead */

    /* What became of it. */
    int runs;   /* that are complete */
    int slices; /* that ended in preemption */

    /* The simulator's own. */
    Debt debt;
    bool has_thread;
    int left, ran, since, preempted_time;
    struct Task *next;
} Task;

typedef struct Queue {
    Task *first, *last;
    unsigned length;
} Queue;

typedef struct Turn {
    Task *task; /* NULL: none */
    WorkClass work_class;
    int slice_left;
} Turn;

typedef struct SimProc {
    Shares shares;
    Turn turn, lender;
    int uncharged;
} SimProc;

typedef struct Sim {
    Dice dice;
    int procs;
    unsigned max_threads;
    int slowdown; /* a job has a core for one step in so many, and its slice is that much longer */
    bool mutex_is_stuck; /* its holder waits for something */

    /* What has happened. */
    int now;
    int spawned, started, ended;
    unsigned threads, most_threads; /* that tasks hold */
    long used[WORK_CLASSES];
    long wakes, slow_wakes; /* of tasks that sleep; slow is HEAVY_RUN or more */
    int longest_wait;       /* after such a wake */
    Task *tasks;            /* in the order of spawning */

    /* The simulator's own. */
    SimProc proc[MOST_PROCS];
    Queue runnable[WORK_CLASSES];
    Queue sleeping[LONGEST_SLEEP + 1];
    Queue mutex; /* the holder, and then those who wait */
    int held_for;
    Convoy convoy;
    int64_t job_credit;
} Sim;

/* Calls `property` on a fresh simulation for each of `seeds` seeds; POLICY_SEED sets the first. The
 * first two have 1 and 128 Ps. The seed is printed before anything can fail. */
void for_each_seed(int seeds, void (*property)(Sim *));

/* From low to high, both included. */
int sim_between(Sim *sim, int low, int high);
/* The same, but each power of two is as likely as the next. */
int sim_any_size(Sim *sim, int low, int high);

Task *sim_spawn(Sim *sim, Task task);
void sim_spawn_many(Sim *sim, int count, Task task);
/* Sleepers that each use under a tenth of a P, and together want `percent` of all the Ps. */
void sim_spawn_light(Sim *sim, int percent);

void sim_run(Sim *sim, int steps);
/* Runs until *count reaches `goal`, and fails if that takes more than `limit` steps. */
void sim_run_until(Sim *sim, const int *count, int goal, long limit);
/* Zeroes `used` and the counts of wakes. */
void sim_forget(Sim *sim);
