/* Loads under which somebody could starve. They run one at a time, between the rounds, beside two
 * heartbeats whose waits are checked.
 *
 * Time means little on a busy machine. So a wait is measured in the slices that others complete
 * meanwhile, which shows who is passed over. A stall is measured in the ticks of a plain thread
 * during which neither the heartbeat nor any job gets on. */
#include "soak.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    /* Slices are so short here that a heartbeat often counts as busy, and then may wait for sixteen
     * after its own run and again after the other's. Behind the jobs it would wait for a hundred.
     */
    MOST_SLICES = 64,
    PROMPT_SLICES = 20,
    MOST_TICKS = 2000, /* each is a millisecond or more */
    FEWEST_BEATS = 20
};

typedef struct Heart {
    bool keeps_thread;
    atomic_long beats;
    long late_beats, longest_wait;   /* the heart's own; in slices */
    long seen, stall, longest_stall; /* the ticking thread's */
} Heart;

static atomic_bool measuring, released;
static atomic_long ticks, job_progress;
static Heart hearts[2];

static void pause_thread(long nanoseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

static goro_stats stats_now(void)
{
    goro_stats stats;
    EXPECT(goro_read_stats(&stats, sizeof stats) == 0);
    return stats;
}

/* It makes no goro call, so that a stall inside goro does not stop it. */
static void *tick(void *unused)
{
    for (; measuring; ticks++) {
        pause_thread(GORO_MS);
        for (Heart *heart = hearts; heart < hearts + COUNT_OF(hearts); heart++) {
            long progress = heart->beats + job_progress;
            heart->stall = progress == heart->seen ? heart->stall + 1 : 0;
            heart->seen = progress;
            if (heart->stall > heart->longest_stall)
                heart->longest_stall = heart->stall;
        }
    }
    return unused;
}

/* Slices are so short here that a moment without a core can send a heartbeat to the back of the
 * preempted jobs. One heart rules that out, at the price of a thread of its own. */
static void beat(void *arg)
{
    Heart *heart = arg;
    for (; measuring; heart->beats++) {
        if (heart->keeps_thread)
            goro_preempt_disable();
        uint64_t slices = stats_now().preemptions;
        EXPECT(goro_sleep(GORO_MS / 2) == 0);
        long wait = (long)(stats_now().preemptions - slices);
        heart->late_beats += wait > PROMPT_SLICES;
        if (wait > heart->longest_wait)
            heart->longest_wait = wait;
        if (heart->keeps_thread)
            goro_preempt_enable();
    }
}

static void await_beats(long count)
{
    long goals[] = {hearts[0].beats + count, hearts[1].beats + count};
    while (hearts[0].beats < goals[0] || hearts[1].beats < goals[1])
        pause_thread(GORO_MS);
}

static goro_wg jobs;
static atomic_int begun;
static int gate[2];

static void start_jobs(int count, void (*job)(void *))
{
    for (int i = 0; i < count; i++)
        EXPECT(goro_wg_go(&jobs, job, NULL) == 0);
}

static void await_begun(int count)
{
    while (begun < count)
        pause_thread(GORO_MS);
}

static void compute_until_released(void *unused)
{
    (void)unused;
    for (begun++; !released;)
        atomic_fetch_add_explicit(&job_progress, 1, memory_order_relaxed);
}

static void block_until_released(void *unused)
{
    (void)unused;
    char byte;
    begun++;
    EXPECT(read(gate[0], &byte, 1) == 0);
}

static void release_jobs(void)
{
    if (!atomic_exchange(&released, true))
        EXPECT(close(gate[1]) == 0);
    goro_wg_wait(&jobs);
}

static void endless_jobs(Dice *dice)
{
    int count = 100 + (int)roll(dice, 40);
    start_jobs(count, compute_until_released);
    await_begun(count);
}

/* It lasts until their threads have retired. */
static void burst_of_calls(Dice *dice)
{
    int count = 200 + (int)roll(dice, 200);
    uint64_t threads = stats_now().threads;
    start_jobs(count, block_until_released);
    await_begun(count);
    release_jobs();
    while (stats_now().threads > threads + 16)
        pause_thread(GORO_MS);
}

/* The first time, goro prints its warning. */
static void at_the_thread_limit(Dice *dice)
{
    int limit = 24 + (int)roll(dice, 16);
    while (stats_now().threads > (uint64_t)limit)
        pause_thread(GORO_MS);
    int before = goro_max_threads(limit);
    start_jobs(2 * limit, roll(dice, 2) ? compute_until_released : block_until_released);
    while (stats_now().threads < (uint64_t)limit)
        pause_thread(GORO_MS);
    await_beats(FEWEST_BEATS);
    EXPECT(begun < limit && stats_now().threads == (uint64_t)limit);
    release_jobs();
    EXPECT(goro_max_threads(before) == limit);
}

static void take_a_turn(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    (void)unused;
    EXPECT(pthread_mutex_lock(&mutex) == 0);
    pause_thread(20 * GORO_US);
    EXPECT(pthread_mutex_unlock(&mutex) == 0);
}

static void convoy(Dice *dice)
{
    start_jobs(200 + (int)roll(dice, 200), take_a_turn);
    goro_wg_wait(&jobs);
}

static int64_t common_deadline;

static void sleep_with_the_crowd(void *unused)
{
    (void)unused;
    begun++;
    EXPECT(goro_sleep(common_deadline - goro_now()) == 0);
}

/* A resize moves their timers while they wait. */
static void one_deadline(Dice *dice)
{
    int count = 1000 + (int)roll(dice, 1000);
    common_deadline = goro_now() + 100 * GORO_MS;
    start_jobs(count, sleep_with_the_crowd);
    await_begun(count);
    int procs = goro_maxprocs(1);
    goro_wg_wait(&jobs);
    EXPECT(goro_maxprocs(procs) == 1);
}

static void defer_stops(void *unused)
{
    (void)unused;
    for (begun++; !released;) {
        goro_preempt_disable();
        pause_thread(GORO_MS);
        goro_preempt_enable();
    }
}

static void deferred_stops(Dice *dice)
{
    int count = 4 + (int)roll(dice, 8);
    start_jobs(count, defer_stops);
    await_begun(count);
    for (int stop = 0; stop < 5; stop++) {
        long began = ticks;
        goro_stop_world();
        goro_start_world();
        if (ticks - began > MOST_TICKS)
            soak_fail("a world stop took %ld ticks", ticks - began);
        await_beats(2);
    }
}

static const struct {
    const char *name;
    void (*run)(Dice *);
} loads[] = {
    {"endless jobs", endless_jobs},
    {"a burst of calls", burst_of_calls},
    {"the thread limit", at_the_thread_limit},
    {"a convoy", convoy},
    {"one deadline", one_deadline},
    {"deferred stops", deferred_stops},
};

/* With several Ps, one can go on ending slices while the heartbeat's waits for a core. */
static void check_hearts(const char *load, int procs)
{
    for (const Heart *heart = hearts; heart < hearts + COUNT_OF(hearts); heart++) {
        if (heart->longest_stall > MOST_TICKS)
            soak_fail("%s: all stood still for %ld ticks", load, heart->longest_stall);
        if (procs == 1 && heart->keeps_thread && heart->longest_wait > MOST_SLICES)
            soak_fail("%s: a heartbeat waited for %ld slices", load, heart->longest_wait);
        if (procs == 1 && 2 * heart->late_beats > heart->beats)
            soak_fail("%s: %ld of %ld beats were late", load, heart->late_beats, heart->beats);
    }
}

static void run_load(size_t index, int procs, Dice *dice)
{
    EXPECT(goro_maxprocs(procs) > 0 && pipe2(gate, O_CLOEXEC) == 0);
    measuring = true;
    released = false;
    begun = 0;
    goro_wg beating = {0};
    for (size_t i = 0; i < COUNT_OF(hearts); i++) {
        hearts[i] = (Heart){.keeps_thread = i == 0};
        EXPECT(goro_wg_go(&beating, beat, &hearts[i]) == 0);
    }
    pthread_t ticker;
    EXPECT(pthread_create(&ticker, NULL, tick, NULL) == 0);
    await_beats(2);

    loads[index].run(dice);
    await_beats(FEWEST_BEATS);
    release_jobs();

    measuring = false;
    goro_wg_wait(&beating);
    EXPECT(pthread_join(ticker, NULL) == 0 && close(gate[0]) == 0);
    printf(
        "%s, Ps %d: the hearts waited at most %ld and %ld slices, and stalled %ld and %ld ticks\n",
        loads[index].name, procs, hearts[0].longest_wait, hearts[1].longest_wait,
        hearts[0].longest_stall, hearts[1].longest_stall);
    check_hearts(loads[index].name, procs);
}

void run_loads(int round, Dice *dice)
{
    /* All come early, since check_usage takes the first rounds for its measure. */
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        if (round == 0)
            run_load(i, 1, dice);
        else if ((size_t)round % COUNT_OF(loads) == i)
            run_load(i, 1 << roll(dice, 4), dice);
    }
}
