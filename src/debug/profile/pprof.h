/* Writing a profile as the protocol buffer that pprof's profile.proto describes. */
#pragma once

#include "debug/profile/profile.h"

/* pprof's names for what the samples hold. */
typedef struct ProfileUnits {
    const char *counted;
    const char *timed;  /* NULL: the amounts mean nothing */
    bool hides_runtime; /* leave out the functions that are inlined into goro's calls */
} ProfileUnits;

/* Outside the runtime, once nobody adds. Returns 0, -ENOMEM or the error of a write. */
int pprof_write(const Profile *profile, const ProfileUnits *units);
