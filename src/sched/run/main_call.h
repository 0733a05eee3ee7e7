/* A call of goro_main (sched/api/main.c), which lies on its caller's stack. */
#pragma once

#include "core/lock.h"
#include "sched/state/machine.h"

typedef struct MainCall {
    Lock lock; /* guards the next two */
    bool done;
    Goroutine *waiter;
    int result;

    /* For the child of a fork; fixed before the goroutine starts. */
    Machine *caller;           /* NULL if that is a goroutine */
    bool called_by_main;       /* by the process's first thread */
    const SwitchFrame *resume; /* where goro_main goes on once there is a result */
} MainCall;
