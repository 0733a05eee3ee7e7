#include "debug/trace/trace_timeline.h"

#include "core/observe.h"
#include "debug/common/wait_reason.h"
#include "debug/trace/trace_json.h"
#include "os/memory.h"

#include <errno.h>

/* The format's "processes", which viewers show as groups of tracks. */
enum {
    GROUP_PROCS = 1,
    GROUP_REGIONS,
    GROUP_THREADS,
};

/* Viewers take "thread" 0 for the kernel's, and one with its group's number for a main thread. */
enum {
    FIRST_ROW = 1000
};

typedef struct Track {
    bool named;
    bool open;     /* a slice has begun and not ended */
    bool occupied; /* a record has said what runs here */
    int64_t last_change;
} Track;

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
    Arrow *arrows;
    Track tracks[TRACK_THREADS];
    Begun begun[COUNT_OF(trace_rings.all)];
} timeline;

static const char *ending_name(uint8_t ending)
{
    if (ending >= ENDING_WAIT)
        return wait_reason_name((WaitReason)(ending - ENDING_WAIT));
    return ending == ENDING_EXIT ? "exit" : "hand-off";
}

static char *begin_in(char phase, unsigned group, uint32_t row, int64_t time)
{
    char *at = json_raw(json_element_begin(), "{\"ph\":\"");
    *at++ = phase;
    at = json_number(json_raw(at, "\",\"pid\":"), group);
    at = json_number(json_raw(at, ",\"tid\":"), row);
    return json_microseconds(json_raw(at, ",\"ts\":"), time - timeline.start);
}

static char *begin(char phase, uint32_t track, int64_t time)
{
    return track < TRACK_THREADS ? begin_in(phase, GROUP_PROCS, FIRST_ROW + track, time)
                                 : begin_in(phase, GROUP_THREADS, track - TRACK_THREADS, time);
}

static void end(char *at)
{
    json_element_end(json_raw(at, "}"));
}

/* These three take goro's own words, which need no escaping. */
ALWAYS_INLINE char *with_name(char *at, const char *name)
{
    return json_raw(json_raw(json_raw(at, ",\"name\":\""), name), "\"");
}

ALWAYS_INLINE char *with_number(char *at, const char *key, uint64_t number)
{
    at = json_raw(json_raw(json_raw(at, ",\"args\":{\""), key), "\":");
    return json_raw(json_number(at, number), "}");
}

ALWAYS_INLINE char *with_text(char *at, const char *key, const char *text)
{
    at = json_raw(json_raw(json_raw(at, ",\"args\":{\""), key), "\":\"");
    return json_raw(json_raw(at, text), "\"}");
}

static char *with_users_name(char *at, const Record *record)
{
    return json_string(json_raw(at, ",\"name\":"), record_name(record), record->name_length);
}

static void name_group(unsigned group, const char *name)
{
    char *at = with_name(begin_in('M', group, 0, timeline.start), "process_name");
    end(with_text(at, "name", name));
    at = with_name(begin_in('M', group, 0, timeline.start), "process_sort_index");
    end(with_number(at, "sort_index", group));
}

static void name_track(uint32_t track)
{
    if (track >= TRACK_THREADS || timeline.tracks[track].named)
        return;
    timeline.tracks[track].named = true;
    char numbered[16];
    *json_number(json_raw(numbered, "P"), track) = '\0';
    const char *special = track == TRACK_WORLD ? "world" : "runtime";
    char *at = with_name(begin('M', track, timeline.start), "thread_name");
    end(with_text(at, "name", track < MAX_PROCS ? numbered : special));
    at = with_name(begin('M', track, timeline.start), "thread_sort_index");
    end(with_number(at, "sort_index", track));
}

/* Returns when the next slice may begin. Records from different rings can be a little late. */
static int64_t close_slice(uint32_t track, int64_t time, uint8_t ending)
{
    Track *state = &timeline.tracks[track];
    state->occupied = true;
    state->last_change = time_max(state->last_change, time);
    if (state->open) {
        char *at = begin('E', track, state->last_change);
        end(ending == ENDING_UNKNOWN ? at : with_text(at, "until", ending_name(ending)));
    }
    state->open = false;
    return state->last_change;
}

static char *open_slice(uint32_t track, int64_t time)
{
    timeline.tracks[track].open = true;
    return begin('B', track, time);
}

/* The shortest slice that an arrow can start or end at. */
static char *tick(const Record *record, const char *name)
{
    return with_name(json_raw(begin('X', record->track, record->time), ",\"dur\":0.001"), name);
}

static void mark(const Record *record, const char *name, const char *key, uint64_t number)
{
    char *at = json_raw(begin('i', record->track, record->time), ",\"s\":\"t\"");
    end(with_number(with_name(at, name), key, number));
}

static void start_arrow(const Record *record)
{
    bool from_creator = record->kind == RECORD_SPAWN;
    if (record->track >= MAX_PROCS)
        end(with_number(tick(record, from_creator ? "spawn" : "wake"),
                        record->goroutine ? "goroutine" : "thread",
                        record->goroutine ? record->goroutine : record->value));
    else if (!timeline.tracks[record->track].open)
        return;
    uint64_t target = record->goroutine ? record->goroutine : THREAD_TARGET(record->value);
    timeline.arrows[target % ARROW_SLOTS] =
        (Arrow){target, record->time, record->track, from_creator};
}

static void arrow_point(char phase, const Arrow *arrow, uint32_t track, int64_t time)
{
    char *at = json_raw(begin(phase, track, time), ",\"cat\":\"goro\",\"id\":");
    at = json_number(at, timeline.arrows_drawn);
    end(arrow->from_creator ? with_name(at, "spawn") : with_name(at, "wake"));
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

static void add_run(const Record *record)
{
    int64_t time = close_slice(record->track, record->time, record->ending);
    if (!record->goroutine) {
        end(with_name(open_slice(record->track, time), "scheduler"));
        return;
    }
    finish_arrow(record->goroutine, record->track, time);
    char *at = open_slice(record->track, time);
    if (record->name_length)
        at = with_users_name(at, record);
    else
        at = json_raw(json_number(json_raw(at, ",\"name\":\"goroutine "), record->goroutine), "\"");
    end(with_number(at, "goroutine", record->goroutine));
}

static void add_world(const Record *record)
{
    int64_t time = close_slice(TRACK_WORLD, record->time, ENDING_UNKNOWN);
    if (record->value != EVENT_WORLD_STARTED)
        end(with_name(open_slice(TRACK_WORLD, time),
                      record->value == EVENT_WORLD_STOPPED ? "world stopped" : "world stopping"));
}

static void add_region(const Record *record)
{
    bool begins = record->kind == RECORD_BEGIN;
    Begun *begun = &timeline.begun[region_ring(record->value)];
    if (begins)
        *begun = (Begun){begun->first ? begun->first : record->value, record->value};
    else if (record->value < begun->first || record->value > begun->last)
        return; /* it began in an earlier trace, or as this one stopped */
    char *at = begin_in(begins ? 'b' : 'e', GROUP_REGIONS, 1, record->time);
    at = json_number(json_raw(at, ",\"cat\":\"region\",\"id2\":{\"local\":\""), record->value);
    at = json_raw(at, "\"}");
    at = record->name_length ? with_users_name(at, record) : with_name(at, "region");
    end(with_number(at, begins ? "begun by" : "ended by", record->goroutine));
}

static void add_gap(const Record *record)
{
    timeline.whole_since = NEVER;
    if (record->track == SHARED_RING) {
        end(tick(record, "events dropped"));
        (void)close_slice(TRACK_WORLD, record->time, ENDING_UNKNOWN);
        return;
    }
    int64_t time = close_slice(record->track, record->time, ENDING_UNKNOWN);
    end(with_name(open_slice(record->track, time), "events dropped"));
}

void timeline_add(const Record *record)
{
    if (record->time < timeline.start)
        return;
    name_track(record->track);
    switch ((RecordKind)record->kind) {
    case RECORD_FOUND:
    case RECORD_RUN:
        if (record->kind == RECORD_RUN || !timeline.tracks[record->track].occupied)
            add_run(record);
        break;
    case RECORD_RELEASE:
        (void)close_slice(record->track, record->time, record->ending);
        break;
    case RECORD_SPAWN:
    case RECORD_WAKE:
        start_arrow(record);
        break;
    case RECORD_WAIT:
        end(with_text(tick(record, "wait"), "for", ending_name(record->ending)));
        break;
    case RECORD_WOKEN:
        finish_arrow(THREAD_TARGET(record->track - TRACK_THREADS), record->track, record->time);
        end(tick(record, "woken"));
        break;
    case RECORD_STEAL:
        mark(record, "steal", "from P", record->value);
        break;
    case RECORD_PREEMPT:
        mark(record, "preempt", "goroutine", record->goroutine);
        break;
    case RECORD_HANDOFF:
        mark(record, "hand-off", "goroutine", record->goroutine);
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
    char *at = with_name(begin_in('C', GROUP_PROCS, 0, now), "events dropped");
    end(with_number(at, "total", timeline.dropped - timeline.dropped_before));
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
    timeline.start = now;
    timeline.dropped = timeline.dropped_before = trace_rings_dropped();
    name_group(GROUP_PROCS, "Ps");
    name_group(GROUP_REGIONS, "Regions");
    name_group(GROUP_THREADS, "Plain threads");
    count_dropped(now);
    return 0;
}

void timeline_end(int64_t now)
{
    for (uint32_t track = 0; track < TRACK_THREADS; track++)
        (void)close_slice(track, now, ENDING_UNKNOWN);
    os_unmap(timeline.arrows, ARROW_SLOTS * sizeof(Arrow));
}
