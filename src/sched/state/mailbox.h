/* How the rest of the scheduler asks sysmon and the spawner (sched/threads/) for something. */
#pragma once

#include "sched/state/sched.h"

typedef struct SysmonMailbox {
    Doorbell doorbell;
    _Atomic int64_t wake_at;  /* others only bring it forward; NEVER as a round begins */
    _Atomic bool dormant;     /* set under sched.lock, and cleared by whoever rings */
    _Atomic bool takes_hints; /* cleared by the one who hints */
} SysmonMailbox;

INTERNAL SysmonMailbox sysmon;

/* Has its next round begin no later than `time`. */
void sysmon_wake_by(int64_t time);

/* Under sched.lock: a P has left the idle list, or there is no thread to watch for it. */
void sysmon_note_activity(void);

/* A plain thread has ended, or is about to sleep with no deadline: that may complete a deadlock. */
void sysmon_note_thread_ends(void);
void sysmon_note_wait_for_good(Machine *m);

/* Has it look no later than a tick after `deadline`, if it is awake. */
void sysmon_expect(int64_t deadline);

/* Has it look now. */
void sysmon_hurry(void);

/* A goroutine that others are waiting behind is about to block. */
void sysmon_hint_blocking(void);

typedef struct SpawnerMailbox {
    Doorbell doorbell;
    _Atomic bool perf_wanted; /* anyone sets it, for good */
} SpawnerMailbox;

INTERNAL SpawnerMailbox spawner;

/* Under sched.lock: whether there is no spare thread, and none on its way. */
bool thread_is_wanted(void);

/* Under sched.lock: sees that there will be a spare thread. */
void spawner_request_thread(void);

void spawner_request_perf_alarms(void);
