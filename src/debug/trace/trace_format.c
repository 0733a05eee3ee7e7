#include "debug/trace/trace_format.h"

#include "debug/common/wait_reason.h"

/* Viewers take "thread" 0 for the kernel's, and one with its group's number for a main thread. */
enum {
    FIRST_ROW = 1000
};

static int64_t trace_start;

static void name_group(Group group, const char *name)
{
    char *at = with_name(event_begin_in('M', group, 0, trace_start), "process_name");
    event_end(with_text(at, "name", name));
    at = with_name(event_begin_in('M', group, 0, trace_start), "process_sort_index");
    event_end(with_number(at, "sort_index", group));
}

void format_begin(int64_t start)
{
    trace_start = start;
    name_group(GROUP_PROCS, "Ps");
    name_group(GROUP_THREADS, "Threads");
    name_group(GROUP_REGIONS, "Regions");
}

char *event_begin_in(char phase, Group group, uint32_t row, int64_t time)
{
    char *at = json_raw(json_element_begin(), "{\"ph\":\"");
    *at++ = phase;
    at = json_number(json_raw(at, "\",\"pid\":"), group);
    at = json_number(json_raw(at, ",\"tid\":"), row);
    return json_microseconds(json_raw(at, ",\"ts\":"), time - trace_start);
}

char *event_begin(char phase, uint32_t track, int64_t time)
{
    return track < TRACK_THREADS
               ? event_begin_in(phase, GROUP_PROCS, FIRST_ROW + track, time)
               : event_begin_in(phase, GROUP_THREADS, track - TRACK_THREADS, time);
}

char *mark_begin(uint32_t track, int64_t time, const char *name)
{
    return with_name(json_raw(event_begin('i', track, time), ",\"s\":\"t\""), name);
}

char *with_numbered_name(char *at, const char *prefix, uint64_t number)
{
    return json_raw(json_number(json_raw(json_raw(at, ",\"name\":\""), prefix), number), "\"");
}

char *with_record_name(char *at, const Record *record, const char *suffix)
{
    at = record->name_length
             ? json_string(json_raw(at, ",\"name\":"), record_name(record), record->name_length)
             : with_numbered_name(at, "goroutine ", record->goroutine);
    return json_raw(json_raw(at - 1, suffix), "\"");
}

void name_track(uint32_t track, const char *name, uint32_t sort_index)
{
    char *at = with_name(event_begin('M', track, trace_start), "thread_name");
    event_end(with_text(at, "name", name));
    at = with_name(event_begin('M', track, trace_start), "thread_sort_index");
    event_end(with_number(at, "sort_index", sort_index));
}

const char *ending_name(uint8_t ending)
{
    static const char *const names[ENDING_WAIT] = {
        [ENDING_UNKNOWN] = "released the P", [ENDING_EXIT] = "exit",
        [ENDING_PREEMPTED] = "preempted",    [ENDING_MIGRATED] = "preempted and queued",
        [ENDING_HANDOFF] = "hand-off",       [ENDING_LOAN] = "loan",
        [ENDING_RESIZE] = "resize",          [ENDING_YIELD] = "yield",
        [ENDING_RENEWED] = "slice renewed",
    };
    return ending < ENDING_WAIT ? names[ending]
                                : wait_reason_name((WaitReason)(ending - ENDING_WAIT));
}

void slice_end(Track *state, uint32_t track, int64_t time, const char *until)
{
    /* Records from different rings can be a little late. */
    state->last_change = time_max(state->last_change, time);
    if (state->open)
        event_end(with_text(event_begin('E', track, state->last_change), "until", until));
    state->open = false;
}

char *slice_begin(Track *state, uint32_t track)
{
    state->open = true;
    return event_begin('B', track, state->last_change);
}
