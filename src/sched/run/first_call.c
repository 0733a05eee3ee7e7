#include "sched/run/first_call.h"

#include "os/sanitizer/sanitizer_api.h"
#include "sched/run/fork.h"

#include <stdlib.h>

bool every_call_is_watched(void)
{
    return secure_getenv("GORO_SEED") || under_asan() || under_tsan() || under_valgrind();
}

bool first_call_must_enter(void)
{
    static _Atomic bool unwatched; /* spares a getenv at each call; it orders nothing */
    if (!LOAD_RELAXED(&unwatched) && !every_call_is_watched() && !secure_getenv("GORO_TRACE"))
        STORE_RELAXED(&unwatched, true);
    return !LOAD_RELAXED(&unwatched) || machine_first() || fork_has_heir();
}
