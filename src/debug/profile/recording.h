/* A profile that is filled over time, between a start and a stop that any thread may call. */
#pragma once

#include "debug/profile/pprof.h"

typedef struct RecordingKind {
    ProfileUnits units;
    /* Outside the runtime: turn the source of samples on and off. `begin` returns 0 or an error. */
    int (*begin)(const Profile *profile);
    void (*end)(void);
} RecordingKind;

/* Zeroed is not running. */
typedef struct Recording {
    _Atomic int stage; /* whoever is changing it may write `profile` while there is no visitor */
    _Atomic bool open;
    _Atomic unsigned visitors;
    Profile profile;
} Recording;

/* Outside the runtime. Their results are those of goro_cpu_profile_start and its partner. */
int recording_start(Recording *recording, const RecordingKind *kind, int fd, int64_t period);
int recording_stop(Recording *recording, const RecordingKind *kind);

/* The profile to add to until recording_leave, or NULL if none is running. A stop waits for the
 * caller, which is therefore inside the runtime or a signal handler. */
Profile *recording_visit(Recording *recording);
void recording_leave(Recording *recording);
