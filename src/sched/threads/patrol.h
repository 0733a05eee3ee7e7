/* One of sysmon's rounds over the Ps. */
#pragma once

#include "base/compiler.h"

typedef struct Patrol {
    int64_t now;
    int64_t elapsed;    /* since the last round */
    int64_t hogs_until; /* kept between rounds: a goroutine has run long lately */

    /* What the round found. */
    bool busy;       /* a P is running */
    bool retook;     /* a P was taken from a blocked thread */
    int64_t look_at; /* when there is next something to do, if that is known; else NEVER */
} Patrol;

void patrol(Patrol *round);
