/* Child processes. The caller alone reaps them, so an id stays a child's until os_child_reap. */
#pragma once

#include "base/compiler.h"

/* What a child's descriptor is a copy of, if not of one of the parent's. */
enum {
    CHILD_FD_INHERITED = -1,
    CHILD_FD_NULL = -2,
    CHILD_FD_OUTPUT = -3, /* the child's own descriptor 1 */
};

typedef struct ChildPlan {
    const char *path;
    const char *const *argv;
    const char *const *env; /* or NULL */
    const char *dir;        /* or NULL */
    const int *sources;     /* of the child's descriptors, from 0 on */
    int source_count;
    bool own_group;
} ChildPlan;

/* Returns the child's id. It calls malloc, and blocks until the child has called exec. */
int os_child_start(const ChildPlan *plan);

/* A close-on-exec pipe that leaves 0 to 2 alone, even if they are closed. */
int os_child_pipe(int ends[2]);

/* A descriptor that is readable once the child has ended. It needs Linux 5.3. */
int os_child_watch(int pid);

/* 1 if it has ended, 0 if not, or -ECHILD if it has been reaped. */
int os_child_has_ended(int pid);

/* The status of one that has ended. */
int os_child_reap(int pid);

int os_child_signal(int pid, bool whole_group, int number);
