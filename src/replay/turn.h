/* Passing the turn in deterministic mode. All of it is under sched.lock. */
#pragma once

#include "sched/state/sched.h"

/* The lock guards every field. */
typedef struct Turn {
    _Atomic(Machine *) holder; /* or NULL; a plain thread that waits for the turn reads it too */
    Goroutine *unplaced;       /* chosen, but there is no thread for it yet */
    Goroutine *yielder;        /* queued by its own goro_yield */
    uint64_t moves;            /* counts steps and passes */
    unsigned held;             /* goroutines that keep a thread while they wait for the turn */
    unsigned threads_inside;   /* plain threads whose replay.inside is set */
    unsigned threads_named;
    Machine *spares;   /* workers that have run before: last in, first out */
    Machine *sleepers; /* plain threads that are parked */
    Machine *arrivals; /* back from a blocking call, or new; oldest thread first */
    bool loose;        /* the run may not repeat, so the monitor waits for nothing to settle */
    Note monitor;
} Turn;

INTERNAL Turn turn;

/* Makes ready all who have been started or woken, and all whose time has come. */
void turn_collect(void);

/* Jumps from one deadline to the next until somebody is ready, or for a bounded number of them. */
void turn_skip_ahead(void);

/* Takes the next to run, jumping in time if that is plainly allowed; or NULL. */
Goroutine *turn_choose(void);

/* Whether g can run only on g->m. */
bool turn_has_own_thread(const Goroutine *g);

/* With the P detached: gives the turn to g, or leaves it with the monitor if that is NULL. */
void turn_give(Goroutine *g);

/* The thread starts on a turn. */
void turn_begin(Machine *m);

static inline void turn_pass(void)
{
    turn_give(turn_choose());
}

static inline bool turn_is_free(void)
{
    return !LOAD_RELAXED(&turn.holder) && !turn.unplaced;
}

/* Makes the arrivals ready, and passes the turn if it is free. */
void turn_admit(void);

/* Takes the turn from a thread that is outside the runtime, and passes it. */
void turn_revoke(Machine *m);

/* The earliest timer or plain thread's deadline, or NEVER. */
int64_t turn_next_deadline(void);

/* Says, once, why the run may not repeat. */
void turn_warn(const char *reason);
