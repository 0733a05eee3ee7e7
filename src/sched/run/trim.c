#include "sched/run/trim.h"

#include "base/time.h"
#include "core/goroutine_pool.h"
#include "core/stack.h"
#include "os/clock.h"
#include "os/stack_memory.h"
#include "sched/procs/idle.h"
#include "sched/run/cold_stacks.h"

#define STEP_TIME (500 * MICROSECOND)
/* Between steps, so that a thread that waits for the kernel's mmap lock gets it. */
#define STEP_PAUSE (100 * MICROSECOND)

/* A stack is cold after one or two of these. */
#define SWEEP_PERIOD (700 * MILLISECOND)
/* With more than 350,000 stacks the period is this for each, which keeps sweeps to 2% of a CPU. */
#define SWEEP_PERIOD_PER_STACK (2 * MICROSECOND)
/* The period doubles up to this while there is next to nothing to gain, so that a ticker in an idle
 * process does not keep the spawner awake. */
#define LONGEST_SWEEP_PERIOD (16 * SWEEP_PERIOD)
#define FAULT_CHECK_PERIOD (100 * MILLISECOND)

/* Next to nothing is fewer warm stacks, and fewer page faults since the last sweep, than these. */
enum {
    FEW_WARM_STACKS = 4,
    FEW_FAULTS = 64
};

/* sysmon's news for the spawner. */
enum {
    NEWS_ACTIVITY = 1 << 0, /* goroutines have run since the last sweep began */
    NEWS_FAULTS = 1 << 1,   /* and stacks may have grown */
};

/* These three order nothing; the spawner's note follows each piece of news. */
static _Atomic unsigned news;
static _Atomic long faults_at_sweep; /* written by the spawner */
static _Atomic bool trim_is_planned; /* likewise */

/* The spawner's own. */
static struct {
    bool in_progress;
    int64_t due; /* 0: none is planned */
} trimming;

static struct {
    bool in_progress;
    bool follows_faults;
    int64_t ended_at;
    int64_t period;
} sweeping = {.period = SWEEP_PERIOD};

static bool trim_is_wanted(void)
{
    return stack_trim_wanted() || goroutine_pool_trim_wanted();
}

static bool faults_have_mounted(bool must_look)
{
    static int64_t look_at; /* sysmon's own */
    int64_t now = os_now();
    if (!must_look && now < look_at)
        return false;
    look_at = now + FAULT_CHECK_PERIOD;
    return os_page_faults() - LOAD_RELAXED(&faults_at_sweep) >= FEW_FAULTS;
}

bool trim_notice(bool going_dormant)
{
    unsigned known = LOAD_RELAXED(&news);
    unsigned seen = NEWS_ACTIVITY;
    if (!(known & NEWS_FAULTS) && faults_have_mounted(going_dormant))
        seen |= NEWS_FAULTS;
    if (seen & ~known)
        atomic_fetch_or_explicit(&news, seen, memory_order_relaxed);
    return (seen & ~known) || (!LOAD_RELAXED(&trim_is_planned) && trim_is_wanted());
}

static int64_t trim_some(int64_t now)
{
    if (!trimming.in_progress && trimming.due) {
        if (now < trimming.due)
            return trimming.due;
        flush_idle_caches();
        stack_trim_begin();
        goroutine_pool_trim_begin();
        trimming.in_progress = true;
    }
    if (trimming.in_progress &&
        (stack_trim_continue(now + STEP_TIME) || goroutine_pool_trim_continue(now + STEP_TIME)))
        return os_now() + STEP_PAUSE;
    trimming.in_progress = false;
    STORE_RELAXED(&trim_is_planned, false);
    trimming.due = trim_is_wanted() ? os_now() + TRIM_PERIOD : 0;
    STORE_RELAXED(&trim_is_planned, trimming.due != 0);
    return trimming.due ? trimming.due : NEVER;
}

static int64_t sweep_due(void)
{
    SweepTally last = cold_sweep_tally();
    unsigned known = LOAD_RELAXED(&news);
    if (!known && !last.warm)
        return NEVER;
    int64_t period = (known & NEWS_FAULTS) ? SWEEP_PERIOD : sweeping.period;
    return sweeping.ended_at + time_max(period, (int64_t)last.stacks * SWEEP_PERIOD_PER_STACK);
}

static int64_t sweep_some(int64_t now)
{
    if (!sweeping.ended_at)
        sweeping.ended_at = now;
    if (!sweeping.in_progress) {
        int64_t due = sweep_due();
        if (now < due)
            return due;
        STORE_RELAXED(&faults_at_sweep, os_page_faults());
        sweeping.follows_faults =
            atomic_exchange_explicit(&news, 0, memory_order_relaxed) & NEWS_FAULTS;
        sweeping.in_progress = true;
        cold_sweep_begin();
    }
    if (cold_sweep_continue(now + STEP_TIME))
        return os_now() + STEP_PAUSE;
    sweeping.in_progress = false;
    sweeping.ended_at = os_now();
    bool little_to_gain = !sweeping.follows_faults && cold_sweep_tally().warm < FEW_WARM_STACKS;
    sweeping.period =
        little_to_gain ? time_min(2 * sweeping.period, LONGEST_SWEEP_PERIOD) : SWEEP_PERIOD;
    return sweep_due();
}

int64_t trim_step(void)
{
    int64_t trim_at = trim_some(os_now());
    return time_min(trim_at, sweep_some(os_now()));
}
