/* Seeing what every goroutine is doing. */
#ifndef GORO_DUMP_H
#define GORO_DUMP_H

#include <goro/common.h>

/* Writes a report on every goroutine, and on each plain thread that waits in goro: its id, name,
 * labels and state, what it waits for and for how long, its stack, and who created it and where.
 * Goroutines that are alike share one stack, and a large group is summarised.
 *
 * The world stops while the stacks are copied, even inside goro_preempt_disable, and blocking
 * calls then go on. The call does not use malloc, ignores scopes, and may be made between
 * goro_stop_world and goro_start_world, where it leaves plain threads out.
 *
 * Returns 0, the error from writing, -ENOMEM, or -EBUSY if somebody else has kept the world stopped
 * for five seconds. It raises no SIGPIPE. */
GORO_API int goro_dump(int fd);

/* For the end of a test. Waits up to `timeout` for all goroutines to end, other than the caller and
 * those that goro_main runs. Returns how many are left, after writing them as goro_dump does, or
 * one of its errors. With none left it writes nothing. */
GORO_API int goro_dump_leaks(int fd, int64_t timeout);

/* A goroutine as goro_list_goroutines found it. Later versions only add fields at the end. */
typedef struct goro_info {
    uint64_t id;
    uint64_t creator;     /* the id of the goroutine that started it; 0 for a plain thread */
    const char *name;     /* as it was given, or NULL if it has none or an empty one */
    const char *state;    /* as in a dump: "running", "chan receive" and so on */
    const char *function; /* what it runs, as "function at file:line" */
    const char *origin;   /* the call that started it, in the same form */
} goro_info;

/* Calls visit for each goroutine that was alive at one moment, in order of id. The world has
 * started again by then, so visit may do anything; the strings last until it returns. Returns how
 * many there were, -EINVAL if visit is NULL, or -ENOMEM or -EBUSY as goro_dump does. */
GORO_API int goro_list_goroutines(void (*visit)(const goro_info *info, void *arg), void *arg);

#endif
