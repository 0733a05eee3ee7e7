#include "debug/trace/trace_timeline.h"

#include "core/observe.h"
#include "debug/trace/trace_format.h"
#include "debug/trace/trace_threads.h"
#include "os/memory.h"

#include <errno.h>

#define UNTIL_GAP "events dropped"

/* A P's track, or one of the few beside them. */
typedef struct ProcTrack {
    Track state;
    bool named;
    bool occupied;     /* a record has said what runs here */
    bool in_scheduler; /* the open slice is the scheduler's */
    bool in_gap;       /* or stands for dropped events */
} ProcTrack;

/* The tail of an arrow whose goroutine or thread has yet to run. */
typedef struct Arrow {
    uint64_t target; /* 0: none */
    int64_t time;
    uint32_t track;
    bool from_creator;
} Arrow;

/* An arrow lives at its target's id modulo this, so one is lost only if two goroutines whose ids
 * are a multiple apart are runnable at once. */
enum {
    ARROW_SLOTS = 1 << 18
};

/* The numbers of the regions that this trace has seen begin on a ring. */
typedef struct Begun {
    uint64_t first;
    uint64_t last;
} Begun;

#define THREAD_TARGET(tid) (~(uint64_t)(tid))

static struct {
    int64_t start;
    /* An arrow from before this may have lost its head, and would point at some later slice. */
    int64_t whole_since;
    uint64_t dropped_before;
    uint64_t dropped;
    uint64_t arrows_drawn;
    bool world_stopped;
    Arrow *arrows;
    ProcTrack tracks[TRACK_THREADS];
    Begun begun[COUNT_OF(trace_rings.all)];
} timeline;

static void name_if_new(uint32_t track)
{
    static const char *const special[] = {"runtime", "world", "maxprocs"};
    if (track >= TRACK_THREADS || timeline.tracks[track].named)
        return;
    timeline.tracks[track].named = true;
    char numbered[16];
    *json_number(json_raw(numbered, "P"), track) = '\0';
    name_track(track, track < MAX_PROCS ? numbered : special[track - MAX_PROCS], track);
}

static void close_slice(uint32_t track, int64_t time, const char *until)
{
    ProcTrack *proc = &timeline.tracks[track];
    slice_end(&proc->state, track, time, proc->in_gap ? "the writer caught up" : until);
    proc->occupied = true;
    proc->in_scheduler = proc->in_gap = false;
}

static char *open_slice(uint32_t track)
{
    return slice_begin(&timeline.tracks[track].state, track);
}

/* The shortest slice that an arrow can start or end at. */
static char *tick(const Record *record, const char *name)
{
    char *at = json_raw(event_begin('X', record->track, record->time), ",\"dur\":0.001");
    return with_name(at, name);
}

static void start_arrow(const Record *record)
{
    bool from_creator = record->kind == RECORD_SPAWN;
    if (record->track >= MAX_PROCS)
        event_end(with_number(tick(record, from_creator ? "spawn" : "wake"),
                              record->goroutine ? "goroutine" : "thread",
                              record->goroutine ? record->goroutine : record->value));
    else if (!timeline.tracks[record->track].state.open)
        return;
    uint64_t target = record->goroutine ? record->goroutine : THREAD_TARGET(record->value);
    timeline.arrows[target % ARROW_SLOTS] =
        (Arrow){target, record->time, record->track, from_creator};
}

static void arrow_point(char phase, const Arrow *arrow, uint32_t track, int64_t time)
{
    char *at = json_raw(event_begin(phase, track, time), ",\"cat\":\"goro\",\"id\":");
    at = json_number(at, timeline.arrows_drawn);
    event_end(arrow->from_creator ? with_name(at, "spawn") : with_name(at, "wake"));
}

/* Viewers point it at the next slice to begin on the track. */
static void finish_arrow(uint64_t target, uint32_t track, int64_t time)
{
    Arrow *arrow = &timeline.arrows[target % ARROW_SLOTS];
    if (arrow->target != target)
        return;
    arrow->target = 0;
    if (arrow->time < timeline.whole_since || arrow->time > time)
        return;
    timeline.arrows_drawn++;
    arrow_point('s', arrow, arrow->track, arrow->time);
    arrow_point('f', arrow, track, time);
}

static const char *why_switched(const Record *record)
{
    if (timeline.tracks[record->track].in_scheduler)
        return "found work";
    return ending_name(record->ending == ENDING_UNKNOWN ? ENDING_YIELD : record->ending);
}

static void end_run(const Record *record, const char *until)
{
    close_slice(record->track, record->time, until);
    thread_tracks_end_run(record->value, record->time, until);
}

static void add_run(const Record *record)
{
    ProcTrack *proc = &timeline.tracks[record->track];
    end_run(record, why_switched(record));
    if (!record->goroutine) {
        proc->in_scheduler = true;
        char *at = with_name(open_slice(record->track), "scheduler");
        event_end(with_number(at, "M", record->value));
        return;
    }
    finish_arrow(record->goroutine, record->track, proc->state.last_change);
    char *at = with_record_name(open_slice(record->track), record, "");
    event_end(and_number(with_number(at, "goroutine", record->goroutine), "M", record->value));
}

static void add_steal(const Record *record)
{
    char *at = mark_begin(record->track, record->time, "steal");
    at = with_number(at, "from P", record->value % (1 << STEAL_COUNT_SHIFT));
    event_end(and_number(at, "goroutines", record->value >> STEAL_COUNT_SHIFT));
}

static void add_request(const Record *record)
{
    static const char *const means[] = {
        [BY_FLAG] = "flag", [BY_CPU_TIMER] = "CPU-time timer", [BY_TGKILL] = "tgkill"};
    char *at = mark_begin(record->track, record->time, "preemption request");
    event_end(and_number(with_text(at, "by", means[record->ending]), "M", record->value));
    thread_tracks_note_request(record->value, record->time);
}

/* On the P's track, and on that of the thread that decided it. */
static void add_loss(const Record *record)
{
    const uint32_t tracks[] = {record->track, (uint32_t)record->value};
    for (size_t i = 0; i < COUNT_OF(tracks); i++) {
        name_if_new(tracks[i]);
        char *at = mark_begin(tracks[i], record->time, ending_name(record->ending));
        event_end(and_number(with_number(at, "goroutine", record->goroutine), "P", record->track));
    }
}

static void add_resize(const Record *record)
{
    close_slice(TRACK_SIZE, record->time, "resize");
    char *at = with_numbered_name(open_slice(TRACK_SIZE), "Ps: ", record->value);
    event_end(with_number(at, "Ps", record->value));
}

static void add_world(const Record *record)
{
    const char *until = timeline.world_stopped ? "started" : "gave up, to try again";
    if (timeline.world_stopped)
        thread_tracks_add_stop(record->value, timeline.tracks[TRACK_WORLD].state.last_change,
                               record->time);
    bool stopped = timeline.world_stopped = record->ending == EVENT_WORLD_STOPPED;
    close_slice(TRACK_WORLD, record->time, stopped ? "all had stopped" : until);
    if (record->ending != EVENT_WORLD_STARTED)
        event_end(with_name(open_slice(TRACK_WORLD), stopped ? "world stopped" : "world stopping"));
}

static void add_region(const Record *record)
{
    bool begins = record->kind == RECORD_BEGIN;
    Begun *begun = &timeline.begun[region_ring(record->value)];
    if (begins)
        *begun = (Begun){begun->first ? begun->first : record->value, record->value};
    else if (record->value < begun->first || record->value > begun->last)
        return; /* it began in an earlier trace, or as this one stopped */
    char *at = event_begin_in(begins ? 'b' : 'e', GROUP_REGIONS, 1, record->time);
    at = json_number(json_raw(at, ",\"cat\":\"region\",\"id2\":{\"local\":\""), record->value);
    at = json_raw(at, "\"}");
    at = record->name_length ? with_record_name(at, record, "") : with_name(at, "region");
    event_end(with_number(at, begins ? "begun by" : "ended by", record->goroutine));
}

static void add_gap(const Record *record)
{
    timeline.whole_since = NEVER;
    if (record->track == SHARED_RING) {
        event_end(tick(record, "events dropped"));
        close_slice(TRACK_WORLD, record->time, UNTIL_GAP);
        timeline.world_stopped = false;
        thread_tracks_close(record->time, UNTIL_GAP);
        return;
    }
    close_slice(record->track, record->time, UNTIL_GAP);
    event_end(with_name(open_slice(record->track), "events dropped"));
    timeline.tracks[record->track].in_gap = true;
}

void timeline_add(const Record *record)
{
    if (record->time < timeline.start)
        return;
    name_if_new(record->track);
    switch ((RecordKind)record->kind) {
    case RECORD_FOUND:
    case RECORD_RUN:
        if (record->kind == RECORD_RUN || !timeline.tracks[record->track].occupied)
            add_run(record);
        break;
    case RECORD_RELEASE:
        end_run(record, ending_name(record->ending));
        break;
    case RECORD_SPAWN:
    case RECORD_WAKE:
        start_arrow(record);
        break;
    case RECORD_WAIT:
        event_end(with_text(tick(record, "wait"), "for", ending_name(record->ending)));
        break;
    case RECORD_WOKEN:
        finish_arrow(THREAD_TARGET(record->track - TRACK_THREADS), record->track, record->time);
        event_end(tick(record, "woken"));
        break;
    case RECORD_STEAL:
        add_steal(record);
        break;
    case RECORD_REQUEST:
        add_request(record);
        break;
    case RECORD_SIGNAL:
        event_end(with_number(mark_begin(record->track, record->time, "SIGURG"), "goroutine",
                              record->goroutine));
        break;
    case RECORD_LOSS:
        add_loss(record);
        break;
    case RECORD_THREAD:
        thread_tracks_add_state(record);
        break;
    case RECORD_ROUND:
        thread_tracks_add_round(record);
        break;
    case RECORD_RESIZE:
        add_resize(record);
        break;
    case RECORD_WORLD:
        add_world(record);
        break;
    case RECORD_BEGIN:
    case RECORD_END:
        add_region(record);
        break;
    case RECORD_GAP:
        add_gap(record);
        break;
    }
}

static void count_dropped(int64_t now)
{
    char *at = with_name(event_begin_in('C', GROUP_PROCS, 0, now), "events dropped");
    event_end(with_number(at, "total", timeline.dropped - timeline.dropped_before));
}

void timeline_caught_up(int64_t now)
{
    /* A ring's gap ends once the writer has passed its RECORD_GAP. */
    if (timeline.whole_since == NEVER)
        timeline.whole_since = now;
    uint64_t dropped = trace_rings_dropped();
    if (dropped != timeline.dropped) {
        timeline.dropped = dropped;
        count_dropped(now);
    }
}

int timeline_begin(int64_t now)
{
    memset(&timeline, 0, sizeof timeline);
    timeline.arrows = os_map(ARROW_SLOTS * sizeof(Arrow));
    if (!timeline.arrows)
        return -ENOMEM;
    if (thread_tracks_begin() != 0) {
        os_unmap(timeline.arrows, ARROW_SLOTS * sizeof(Arrow));
        return -ENOMEM;
    }
    timeline.start = now;
    timeline.dropped = timeline.dropped_before = trace_rings_dropped();
    format_begin(now);
    count_dropped(now);
    return 0;
}

void timeline_end(int64_t now)
{
    static const char until[] = "end of trace";
    for (uint32_t track = 0; track < TRACK_THREADS; track++)
        close_slice(track, now, until);
    thread_tracks_close(now, until);
    thread_tracks_end();
    os_unmap(timeline.arrows, ARROW_SLOTS * sizeof(Arrow));
}
