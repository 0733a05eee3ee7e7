#include "sched/run/admission.h"

#include "base/hooks.h"
#include "sched/run/world.h"
#include "sched/state/sched.h"

#include <goro/sched.h>

#define FIRST_PATIENCE (1 * MILLISECOND)
/* Added to that where nothing suggests that admitting one would help. */
#define BLIND_PATIENCE (250 * MILLISECOND)
/* Between tries, at least. A try that fails freezes the world for a millisecond. */
#define SHORTEST_DRAIN (4 * MILLISECOND)
#define REPORT_PERIOD (200 * MILLISECOND)
/* The stopper looks again after an eighth of the time that it has waited, within these limits. */
#define SHORTEST_PAUSE (100 * MICROSECOND)
#define LONGEST_PAUSE (20 * MILLISECOND)

/* The values of ThreadSignals.admitted; each larger one names a stopper's round. */
enum {
    NOT_ADMITTED,
    ADMITTED_WITH_ALL
};

/* In a ticket: it puts those who hold a lock of libc's before all others. */
#define HOLDS_LOCK (UINT64_C(1) << 63)

/* These only count. */
static _Atomic uint64_t tickets;
static _Atomic uint32_t rounds;

void admission_await(void)
{
    Machine *m = machine_current();
    if (!m || LOAD_RELAXED(&m->preempt_off) || machine_state(m) == M_PLAIN)
        return;
    goro_block_begin();
    /* That call may have moved a GORO_MIGRATE goroutine. */
    m = machine_current();
    ThreadSignals *signals = &m->signals;
    STORE_RELAXED(&signals->admitted, NOT_ADMITTED);
    uint64_t ticket = atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed) + 1;
    ticket |= m->libc_locks ? HOLDS_LOCK : 0;
    /* Partner: admission_reopen changes closed_by and then loads the ticket, in the same order. */
    atomic_store_explicit(&signals->admission_ticket, ticket, memory_order_seq_cst);
    while (atomic_load_explicit(&world.closed_by, memory_order_seq_cst) &&
           LOAD_RELAXED(&signals->admitted) == NOT_ADMITTED)
        futex_wait(&signals->admitted, NOT_ADMITTED, NEVER);
    STORE_RELAXED(&signals->admission_ticket, 0);
    goro_block_end();
}

/* 0 unless it waits. */
static uint64_t ticket_of(const Machine *m)
{
    uint64_t ticket = atomic_load_explicit(&m->signals.admission_ticket, memory_order_seq_cst);
    return LOAD_RELAXED(&m->signals.admitted) == NOT_ADMITTED ? ticket : 0;
}

static void admit(Machine *m, uint32_t round)
{
    STORE_RELAXED(&m->signals.admitted, round);
    futex_wake(&m->signals.admitted, 1);
}

void admission_reopen(const AdmissionWait *wait)
{
    if (!wait->since)
        return;
    atomic_fetch_sub_explicit(&world.closed_by, 1, memory_order_seq_cst);
    for (Machine *m = machine_first(); m; m = m->all_next) {
        if (ticket_of(m))
            admit(m, ADMITTED_WITH_ALL);
    }
}

static uint32_t new_round(void)
{
    uint32_t count = atomic_fetch_add_explicit(&rounds, 1, memory_order_relaxed);
    return ADMITTED_WITH_ALL + 1 + count % INT32_MAX;
}

typedef struct Census {
    unsigned earlier;  /* deferrers from before this round */
    unsigned admitted; /* deferrers, or soon to be, whom this round has admitted */
    Machine *latest;   /* of those who wait; or NULL */
} Census;

static Census take_census(uint32_t round)
{
    Census census = {0};
    uint64_t latest_ticket = 0;
    for (Machine *m = machine_first(); m; m = m->all_next) {
        uint64_t ticket = ticket_of(m);
        if (ticket > latest_ticket) {
            latest_ticket = ticket;
            census.latest = m;
        } else if (!ticket && (machine_disables_stops(m) || admission_is_awaited_by(m))) {
            bool in_round = LOAD_RELAXED(&m->signals.admitted) == round;
            census.admitted += in_round;
            census.earlier += !in_round;
        }
    }
    return census;
}

static int64_t patience_for(const Machine *waiter, int64_t patience)
{
    bool suspect = (ticket_of(waiter) & HOLDS_LOCK) ||
                   LOAD_RELAXED(&sched.idle_count) == LOAD_RELAXED(&sched.count);
    return suspect ? patience : time_after(patience, BLIND_PATIENCE);
}

static void begin_round(AdmissionWait *wait, int64_t patience, int64_t now)
{
    wait->round = new_round();
    wait->patience = patience;
    wait->fewest = UINT32_MAX;
    wait->progress_at = now;
}

static void steer(AdmissionWait *wait, Census census, int64_t now)
{
    if (census.earlier == 0) {
        begin_round(wait, time_after(wait->patience, wait->patience), now);
    } else if (census.earlier < wait->fewest) {
        wait->fewest = census.earlier;
        wait->progress_at = now;
    } else if (census.latest &&
               now - wait->progress_at >= patience_for(census.latest, wait->patience)) {
        admit(census.latest, wait->round);
        wait->progress_at = now;
    }
}

void admission_drain(AdmissionWait *wait)
{
    int64_t now = os_now();
    if (!wait->since) {
        wait->since = now;
        begin_round(wait, FIRST_PATIENCE, now);
        atomic_fetch_add_explicit(&world.closed_by, 1, memory_order_seq_cst);
    }
    int64_t try_at = now + time_max((now - wait->since) / 16, SHORTEST_DRAIN);
    for (; now < try_at; now = os_now()) {
        Census census = take_census(wait->round);
        if (census.earlier == 0 && census.admitted == 0)
            return;
        int64_t waited = now - wait->since;
        if (waited >= wait->reported + REPORT_PERIOD) {
            hooks.stop_delayed(wait->reported, waited);
            wait->reported = waited;
        }
        steer(wait, census, now);
        int64_t pause = time_min(time_max(waited / 8, SHORTEST_PAUSE), LONGEST_PAUSE);
        os_sleep(census.latest ? time_min(pause, wait->patience) : pause);
    }
}
