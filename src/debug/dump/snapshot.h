/* What is copied out of the goroutines while the world is stopped, to be printed once it runs. */
#pragma once

#include "core/goroutine.h"
#include "debug/common/store.h"

/* One goroutine, or one plain thread. */
typedef struct Sighting {
    struct Sighting *next;
    const struct Sighting *leader; /* the first of its group, once there are groups */
    uint64_t id;                   /* 0 for a plain thread */
    uint64_t creator_id;
    uintptr_t creator_pc;
    uintptr_t entry;
    const char *state; /* a constant, so that equal states have equal addresses */
    uintptr_t wait_object;
    uint64_t holder; /* of the lock that it waits for; 0 if unknown */
    int64_t waited;  /* negative unless it is parked, or known to be blocked */
    int tid;         /* 0 unless it is on a thread */
    uint8_t wait_reason;
    bool is_main; /* started by goro_main */
    bool started;
    bool locked;
    uint8_t pin_reason; /* a PinReason, if it keeps a thread while it waits */
    uintptr_t pin_pc;
    bool holder_ended;
    bool interruptible;       /* it is past goro_interruptible_begin */
    bool scope_ended;         /* and its calls are being failed */
    bool cut_short;           /* its stack is deeper than `stack` */
    const Blob *name;         /* this and the rest may be NULL */
    const Blob *labels;       /* as Labels.text */
    const Blob *stack;        /* PCs */
    const Blob *ancestors;    /* for each, a depth and that many PCs */
    const Blob *ancestor_ids; /* for each, an id */
} Sighting;

typedef enum SnapshotScope {
    SNAPSHOT_EVERYTHING,
    SNAPSHOT_GOROUTINES, /* no plain threads */
    SNAPSHOT_LEAKS,      /* nor the caller, nor what goro_main runs */
} SnapshotScope;

/* Set `scope` and zero the rest; in the end, free the store. */
typedef struct Snapshot {
    SnapshotScope scope;
    int64_t now;
    Store store;
    uintptr_t *scratch;
    Sighting *first;
    size_t goroutines;
    size_t threads;
} Snapshot;

/* While the world is stopped: a few words on what g is doing, such as "chan receive". */
const char *stopped_goroutine_state(const Goroutine *g);

/* Whether a snapshot by the calling goroutine or thread would hold g. */
bool snapshot_covers(SnapshotScope scope, const Goroutine *g);

/* Stops the world and adds all within the scope. Returns 0, -ENOMEM or -EBUSY. */
int snapshot_take(Snapshot *snapshot);

/* Adds g, which is stopped or is the caller, with these frames. NULL if memory has run out. */
Sighting *snapshot_add(Snapshot *snapshot, const Goroutine *g, const uintptr_t *pcs, size_t depth);

/* Sorts a list, keeping the order of equals; qsort would call malloc. */
typedef bool (*SightingOrder)(const Sighting *earlier, const Sighting *later);
Sighting *sightings_sort(Sighting *list, SightingOrder must_precede);

/* Plain threads come first, by their own ids. */
bool sighting_has_lower_id(const Sighting *a, const Sighting *b);
