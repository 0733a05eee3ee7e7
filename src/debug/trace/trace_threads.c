#include "debug/trace/trace_threads.h"

#include "debug/trace/trace_format.h"
#include "os/memory.h"

#include <errno.h>

/* Ms beyond this get no track. Only those in use take memory. */
enum {
    MOST_THREADS = 1 << 17
};

typedef struct ThreadTrack {
    Track state;
    uint32_t track; /* 0: not named yet */
    bool holds_proc;
    int64_t asked_at; /* when its goroutine was first asked to end this run, or 0 */
} ThreadTrack;

static struct {
    ThreadTrack *machines; /* by id */
    size_t machine_count;
    ThreadTrack sysmon;
} threads;

/* What a slice is called; and what the one before lasted until, unless it held a P. */
static const struct {
    const char *name;
    const char *suffix; /* for the name of the goroutine that is on the thread */
    const char *until;
} words[] = {
    [ACTIVITY_NONE] = {NULL, NULL, "left the scheduler"},
    [ACTIVITY_HOLDS_PROC] = {NULL, NULL, "got a P"},
    [ACTIVITY_IDLE] = {"idle", NULL, "woken"},
    [ACTIVITY_ASLEEP] = {"asleep", NULL, "went to sleep"},
    [ACTIVITY_WATCHING] = {"watches timers or descriptors", NULL, "went to sleep"},
    [ACTIVITY_WITHOUT_PROC] = {"without a P", ": without a P", "needed a P"},
    [ACTIVITY_SUSPENDED] = {"waits for a P", ": waits for a P", "stopped to wait for a P"},
};

static const char *suffix_of(const Record *record, Activity activity)
{
    if (activity == ACTIVITY_SUSPENDED && record->ending == ENDING_PREEMPTED)
        return ": preempted";
    if (activity == ACTIVITY_SUSPENDED && record->ending >= ENDING_WAIT)
        return ": parked on its thread";
    return words[activity].suffix;
}

void thread_tracks_add_state(const Record *record)
{
    ThreadChange change = thread_change_of(record->value);
    if (change.machine >= MOST_THREADS)
        return;
    if (change.machine >= threads.machine_count)
        threads.machine_count = change.machine + 1;
    ThreadTrack *thread = &threads.machines[change.machine];
    slice_end(&thread->state, thread->track, record->time,
              thread->holds_proc ? ending_name(record->ending) : words[change.activity].until);
    thread->asked_at = 0;
    thread->holds_proc = change.activity == ACTIVITY_HOLDS_PROC;
    if (change.activity == ACTIVITY_NONE)
        return;
    if (thread->track != record->track) { /* a new thread may have an old one's record */
        char name[16];
        *json_number(json_raw(name, "M"), change.machine) = '\0';
        name_track(thread->track = record->track, name, 1 + change.machine);
    }
    char *at = slice_begin(&thread->state, thread->track);
    if (thread->holds_proc)
        at = with_number(with_numbered_name(at, "holds P", change.proc), "P", change.proc);
    else if (record->goroutine && words[change.activity].suffix)
        at = with_number(with_record_name(at, record, suffix_of(record, change.activity)),
                         "goroutine", record->goroutine);
    else
        at = with_name(at, words[change.activity].name);
    event_end(at);
}

static ThreadTrack *holder_of_proc(uint64_t machine)
{
    bool known = machine < threads.machine_count && threads.machines[machine].holds_proc;
    return known ? &threads.machines[machine] : NULL;
}

void thread_tracks_note_request(uint64_t machine, int64_t time)
{
    ThreadTrack *thread = holder_of_proc(machine);
    if (thread && !thread->asked_at)
        thread->asked_at = time_max(time, thread->state.last_change);
}

/* A slice inside the one that says which P the thread holds. */
static void add_inner_slice(const ThreadTrack *thread, int64_t from, int64_t to, const char *name,
                            const char *until)
{
    if (to <= from)
        return;
    char *at = json_raw(event_begin('X', thread->track, from), ",\"dur\":");
    event_end(with_text(with_name(json_microseconds(at, to - from), name), "until", until));
}

void thread_tracks_end_run(uint64_t machine, int64_t time, const char *until)
{
    ThreadTrack *thread = holder_of_proc(machine);
    if (!thread || !thread->asked_at)
        return;
    add_inner_slice(thread, thread->asked_at, time, "preemption pending", until);
    thread->asked_at = 0;
}

void thread_tracks_add_stop(uint64_t stopper, int64_t from, int64_t to)
{
    for (size_t id = 0; id < threads.machine_count; id++) {
        ThreadTrack *thread = holder_of_proc(id);
        if (!thread || id == stopper)
            continue;
        add_inner_slice(thread, time_max(from, thread->state.last_change), to, "stopped",
                        "the world started");
        /* Slices must nest, and a request could not be answered any sooner. */
        if (thread->asked_at > from)
            thread->asked_at = time_max(thread->asked_at, to);
    }
}

void thread_tracks_add_round(const Record *record)
{
    ThreadTrack *sysmon = &threads.sysmon;
    if (!sysmon->track)
        name_track(sysmon->track = record->track, "sysmon", 0);
    slice_end(&sysmon->state, sysmon->track, record->time, "went to sleep");
    if (record->value)
        event_end(with_name(slice_begin(&sysmon->state, sysmon->track), "round"));
}

void thread_tracks_close(int64_t time, const char *until)
{
    slice_end(&threads.sysmon.state, threads.sysmon.track, time, until);
    for (size_t id = 0; id < threads.machine_count; id++) {
        slice_end(&threads.machines[id].state, threads.machines[id].track, time, until);
        threads.machines[id].holds_proc = false;
    }
}

int thread_tracks_begin(void)
{
    memset(&threads, 0, sizeof threads);
    threads.machines = os_map(MOST_THREADS * sizeof(ThreadTrack));
    return threads.machines ? 0 : -ENOMEM;
}

void thread_tracks_end(void)
{
    os_unmap(threads.machines, MOST_THREADS * sizeof(ThreadTrack));
}
