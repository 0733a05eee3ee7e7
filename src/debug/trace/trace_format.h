/* Writing the events of Chrome's trace format, and keeping the slices of a track from overlapping.
 * An event is one of the begin calls, any of the with calls, and event_end. */
#pragma once

#include "debug/trace/trace_json.h"
#include "debug/trace/trace_ring.h"

/* The format's "processes", which viewers show as groups of tracks. */
typedef enum Group {
    GROUP_PROCS = 1,
    GROUP_THREADS,
    GROUP_REGIONS,
} Group;

/* What is known of a track while the trace is written. Zeroed is unused. */
typedef struct Track {
    bool open; /* a slice has begun and not ended */
    int64_t last_change;
} Track;

/* Times are written as from `start`. */
void format_begin(int64_t start);

char *event_begin_in(char phase, Group group, uint32_t row, int64_t time);
char *event_begin(char phase, uint32_t track, int64_t time);
/* An instant on the track. */
char *mark_begin(uint32_t track, int64_t time, const char *name);

static inline void event_end(char *at)
{
    json_element_end(json_raw(at, "}"));
}

/* These take goro's own words, which need no escaping. An event has one set of arguments, to which
 * and_number adds. */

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

ALWAYS_INLINE char *and_number(char *at, const char *key, uint64_t number)
{
    at = json_raw(json_raw(json_raw(at - 1, ",\""), key), "\":");
    return json_raw(json_number(at, number), "}");
}

/* Such as "P3". */
char *with_numbered_name(char *at, const char *prefix, uint64_t number);

/* The name that the record carries, or else "goroutine 7"; then `suffix`. */
char *with_record_name(char *at, const Record *record, const char *suffix);

void name_track(uint32_t track, const char *name, uint32_t sort_index);

const char *ending_name(uint8_t ending);

/* Ends the open slice, if there is one, and says what it lasted until. */
void slice_end(Track *state, uint32_t track, int64_t time, const char *until);
/* After slice_end: begins the next slice where that one ended. */
char *slice_begin(Track *state, uint32_t track);
