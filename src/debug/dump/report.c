#include "debug/dump/report.h"

#include "base/time.h"
#include "debug/common/symbols.h"
#include "debug/dump/pin_text.h"
#include "os/loader.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* In a larger group, those with the same name and labels share a line. */
    LARGEST_LISTED_GROUP = 32,
    /* Where even that takes more than MOST_LINES, only FIRST_LINES are printed. */
    MOST_LINES = 100,
    FIRST_LINES = 10,
    MOST_ID_RANGES = 12,
};

/* A stretch of a list; `end` is the first that is not in it. */
typedef struct Span {
    const Sighting *first;
    const Sighting *end;
} Span;

/* What its members have in common. */
typedef struct Summary {
    size_t count;
    int64_t least_waited, most_waited;
    bool same_object, same_creator, same_ancestors;
    size_t pinned;
    const Sighting *last_pinned;
} Summary;

static Summary summarise(Span span)
{
    const Sighting *first = span.first;
    Summary summary = {0, first->waited, first->waited, true, true, true, 0, NULL};
    for (const Sighting *seen = first; seen != span.end; seen = seen->next) {
        summary.count++;
        if (seen->pin_reason) {
            summary.pinned++;
            summary.last_pinned = seen;
        }
        summary.least_waited = time_min(summary.least_waited, seen->waited);
        summary.most_waited = time_max(summary.most_waited, seen->waited);
        summary.same_object &= seen->wait_object == first->wait_object;
        summary.same_creator &= seen->creator_id == first->creator_id;
        summary.same_ancestors &= seen->ancestor_ids == first->ancestor_ids;
    }
    return summary;
}

static void print_labels(Text *text, const Blob *labels)
{
    const char *start = blob_string(labels);
    for (const char *key = start; key < start + labels->size;) {
        const char *value = key + strlen(key) + 1;
        text_put(text, key == start ? " {" : ", ");
        text_quote(text, key);
        text_put(text, ": ");
        text_quote(text, value);
        key = value + strlen(value) + 1;
    }
    text_put(text, "}");
}

static void print_wait_object(Text *text, WaitReason reason, uintptr_t object)
{
    if (reason == WAIT_FD_READ || reason == WAIT_FD_WRITE || reason == WAIT_FD) {
        text_format(text, " %d", (int)object);
    } else if (object && reason != WAIT_SELECT) {
        text_format(text, " 0x%" PRIxPTR, object);
        const char *variable = symbols_variable_at(object);
        if (variable) {
            text_put(text, " in ");
            text_escape(text, variable);
        }
    }
}

static void print_holder(Text *text, const Sighting *seen)
{
    if (seen->holder)
        text_format(text, " held by %sgoroutine %" PRIu64, seen->holder_ended ? "ended " : "",
                    seen->holder);
}

static void print_state(Text *text, const Sighting *first, const Summary *summary)
{
    text_format(text, " [%s", first->state);
    if (summary->least_waited >= 0) {
        if (summary->same_object) {
            print_wait_object(text, first->wait_reason, first->wait_object);
            print_holder(text, first);
        }
        text_put(text, ", ");
        text_duration(text, summary->least_waited);
        if (summary->most_waited >
            summary->least_waited + summary->least_waited / 10 + MILLISECOND) {
            text_put(text, " to ");
            text_duration(text, summary->most_waited);
        }
    }
    if (first->interruptible)
        text_put(text, first->scope_ended ? ", interruptible, scope ended" : ", interruptible");
    if (summary->count == 1 && first->id && first->tid)
        text_format(text, ", %s thread %d", first->locked ? "locked to" : "on", first->tid);
    if (summary->pinned && !(summary->count == 1 && first->locked)) {
        text_put(text, ", ");
        if (summary->pinned < summary->count)
            text_format(text, "%zu ", summary->pinned);
        text_pin(text, summary->last_pinned->pin_reason, summary->last_pinned->pin_pc);
    }
    text_put(text, "]");
}

static uint64_t shown_id(const Sighting *seen)
{
    return seen->id ? seen->id : (uint64_t)seen->tid;
}

static void print_ids(Text *text, Span span)
{
    const Sighting *seen = span.first;
    for (int ranges = 0; seen != span.end && ranges < MOST_ID_RANGES; ranges++) {
        uint64_t low = shown_id(seen);
        uint64_t high = low;
        for (seen = seen->next; seen != span.end && shown_id(seen) == high + 1; seen = seen->next)
            high++;
        text_format(text, "%s%" PRIu64, ranges ? ", " : ": ", low);
        if (high > low)
            text_format(text, "-%" PRIu64, high);
    }
    if (seen != span.end)
        text_put(text, ", ...");
}

static void print_creator(Text *text, uint64_t id)
{
    if (id)
        text_format(text, "goroutine %" PRIu64, id);
    else
        text_put(text, "a plain thread");
}

/* One line, for members with the same name and labels. */
static void print_heading(Text *text, Span span, bool names_creator)
{
    const Sighting *first = span.first;
    const char *kind = first->id ? "goroutine" : "thread";
    Summary summary = summarise(span);
    if (summary.count == 1)
        text_format(text, "%s %" PRIu64, kind, shown_id(first));
    else
        text_format(text, "%zu %ss", summary.count, kind);
    if (first->name) {
        text_put(text, " ");
        text_quote(text, blob_string(first->name));
    }
    print_state(text, first, &summary);
    if (first->labels)
        print_labels(text, first->labels);
    if (names_creator && summary.same_creator) {
        text_put(text, " from ");
        print_creator(text, first->creator_id);
    }
    if (summary.count > 1)
        print_ids(text, span);
    text_put(text, "\n");
}

static Span namesakes(const Sighting *first)
{
    const Sighting *end = first->next;
    while (end && end->name == first->name && end->labels == first->labels)
        end = end->next;
    return (Span){first, end};
}

static bool precedes_by_name(const Sighting *a, const Sighting *b)
{
    if (a->name != b->name)
        return !a->name || (b->name && strcmp(blob_string(a->name), blob_string(b->name)) < 0);
    return (uintptr_t)a->labels < (uintptr_t)b->labels;
}

static void print_merged_headings(Text *text, Sighting *members, bool names_creators)
{
    const Sighting *next = sightings_sort(members, precedes_by_name);
    size_t lines = 0;
    for (const Sighting *seen = next; seen; seen = namesakes(seen).end)
        lines++;
    if (lines > MOST_LINES)
        lines = FIRST_LINES;
    for (; lines > 0; lines--) {
        Span span = namesakes(next);
        print_heading(text, span, names_creators);
        next = span.end;
    }
    if (next) {
        Summary rest = summarise((Span){next, NULL});
        text_format(text, "%zu more with other names or labels", rest.count);
        print_state(text, next, &rest);
        text_put(text, "\n");
    }
}

static void print_stack(Text *text, const Sighting *seen, FrameDetail detail)
{
    size_t depth = blob_word_count(seen->stack);
    const uintptr_t *pcs = depth ? seen->stack->words : NULL;
    if (seen->started)
        print_frames(text, pcs, depth, detail);
    if (seen->cut_short)
        text_put(text, "    ... and deeper\n");
    if (seen->entry &&
        (!seen->started || seen->cut_short || !frames_end_in(pcs, depth, seen->entry))) {
        text_put(text, "  begins in ");
        print_place(text, seen->entry);
        text_put(text, "\n");
    }
}

static void print_ancestors(Text *text, const Sighting *seen, bool with_ids)
{
    const uintptr_t *words = seen->ancestors->words;
    for (size_t i = 0; i < blob_word_count(seen->ancestor_ids); i++) {
        text_put(text, i == 0 ? "  created" : "  which was created");
        if (with_ids) {
            text_put(text, " by ");
            print_creator(text, seen->ancestor_ids->words[i]);
        }
        text_put(text, " in\n");
        print_frames(text, words + 1, words[0], PUBLIC_FRAMES);
        words += 1 + words[0];
    }
}

static bool in_same_module(uintptr_t a, uintptr_t b)
{
    Module of_a, of_b;
    return os_module_at(a, &of_a) && os_module_at(b, &of_b) && of_a.bias == of_b.bias;
}

static void print_origin(Text *text, const Sighting *seen, const Summary *group)
{
    if (seen->ancestors) {
        print_ancestors(text, seen, group->same_ancestors);
    } else if (seen->is_main && !in_same_module(seen->creator_pc, seen->entry)) {
        /* `return goro_main(...)` is a tail call, which would name libc's start-up code. */
        text_put(text, "  created by goro_main\n");
    } else if (seen->creator_pc) {
        text_put(text, "  created");
        if (group->same_creator) {
            text_put(text, " by ");
            print_creator(text, seen->creator_id);
        }
        text_put(text, " in ");
        print_place(text, seen->creator_pc);
        text_put(text, "\n");
    }
}

/* The members are a list of their own, in order of id. */
static void print_group(Text *text, Sighting *members, FrameDetail detail)
{
    const Sighting *example = members;
    Summary group = summarise((Span){members, NULL});
    text_put(text, "\n");
    if (group.count > LARGEST_LISTED_GROUP) {
        print_merged_headings(text, members, !group.same_creator);
    } else {
        for (const Sighting *seen = members; seen; seen = seen->next)
            print_heading(text, (Span){seen, seen->next}, !group.same_creator);
    }
    print_stack(text, example, detail);
    print_origin(text, example, &group);
}

static int compare_groups(const Sighting *a, const Sighting *b)
{
    const uintptr_t keys[][2] = {
        {(uintptr_t)a->stack, (uintptr_t)b->stack},
        {(uintptr_t)a->state, (uintptr_t)b->state},
        {a->interruptible + a->scope_ended, b->interruptible + b->scope_ended},
        {a->entry, b->entry},
        {a->creator_pc, b->creator_pc},
        {(uintptr_t)a->ancestors, (uintptr_t)b->ancestors},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    }
    return 0;
}

static bool precedes_by_group(const Sighting *a, const Sighting *b)
{
    int order = compare_groups(a, b);
    return order ? order < 0 : sighting_has_lower_id(a, b);
}

static bool precedes_by_leader(const Sighting *a, const Sighting *b)
{
    return sighting_has_lower_id(a->leader, b->leader);
}

void report_groups(Text *text, Snapshot *snapshot, FrameDetail detail)
{
    Sighting *list = sightings_sort(snapshot->first, precedes_by_group);
    snapshot->first = NULL;
    for (Sighting *seen = list, *leader = list; seen; seen = seen->next) {
        if (compare_groups(seen, leader) != 0)
            leader = seen;
        seen->leader = leader;
    }
    list = sightings_sort(list, precedes_by_leader);
    while (list && !text->error) {
        Sighting *members = list;
        Sighting *last = list;
        while (last->next && last->next->leader == members)
            last = last->next;
        list = last->next;
        last->next = NULL;
        print_group(text, members, detail);
    }
}
