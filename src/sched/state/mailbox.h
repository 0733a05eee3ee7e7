/* How the rest of the scheduler asks sysmon and the spawner (sched/threads/) for something. */
#pragma once

#include "sched/state/sched.h"

typedef struct SysmonMailbox {
    Note note;
    _Atomic int64_t wake_at;  /* others only bring it forward; NEVER as a round begins */
    _Atomic bool dormant;     /* written by sysmon, and set under sched.lock */
    _Atomic bool takes_hints; /* cleared by the one who hints */
} SysmonMailbox;

INTERNAL SysmonMailbox sysmon;

/* Has its next round begin no later than `time`. */
void sysmon_wake_by(int64_t time);

/* Under sched.lock: a P has left the idle list, or there is no thread to be the watcher. A round
 * follows within SYSMON_TICK. */
void sysmon_note_activity(void);

/* A plain thread has ended, or is about to sleep with no deadline: that may complete a deadlock. */
void sysmon_note_thread_ends(void);
void sysmon_note_wait_for_good(Machine *m);

/* A goroutine that others are waiting behind is about to block. */
void sysmon_hint_blocking(void);

typedef struct SpawnerMailbox {
    Note note;
    _Atomic bool perf_wanted; /* anyone sets it, for good */
} SpawnerMailbox;

INTERNAL SpawnerMailbox spawner;

/* From goro_max_threads, or 0. Written under sched.lock. */
INTERNAL _Atomic unsigned chosen_max_threads;
unsigned max_threads(void);

/* Under sched.lock: whether there is no spare thread beyond the reserve, and none on its way.
 * sched_unlock then wakes the spawner. */
bool thread_is_wanted(void);

void spawner_request_perf_alarms(void);
