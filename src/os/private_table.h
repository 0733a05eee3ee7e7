/* A descriptor table that the program cannot see, and the thread that owns it.
 *
 * The kernel gives every new descriptor the lowest free number, which the program may be about to
 * use: close(0) followed by open is an old idiom. So goro opens its own files on a thread that has
 * left the process's table. They take none of the program's numbers, do not count against its
 * limit, survive closefrom and are not inherited. Other threads hand it jobs.
 *
 * Zeroed has not been started, and runs jobs on the caller's thread. All but starting is safe in a
 * signal handler. */
#pragma once

#include "base/compiler.h"

typedef struct PrivateJob PrivateJob;

/* Embedded in a struct that holds the job's arguments. */
struct PrivateJob {
    long (*run)(PrivateJob *job);
    /* The rest is the table's, and zeroed to begin with. */
    PrivateJob *next;
    long result;
    _Atomic uint32_t state; /* a JobState */
};

typedef struct PrivateTable {
    _Atomic(PrivateJob *) jobs; /* newest first */
    _Atomic uint32_t phase;     /* a TablePhase; the thread sleeps on it */
    _Atomic int tid;            /* 0 unless the thread is running */
    const char *name;           /* the thread's; fixed by private_table_start */
} PrivateTable;

/* For /proc, /sys and perf events. sysmon waits for it, so its jobs must be quick. */
INTERNAL PrivateTable kernel_table;

/* Calls pthread_create. Returns 0, or a negative errno and leaves the table as if zeroed. */
int private_table_start(PrivateTable *table, const char *thread_name);

/* Ends the thread, which closes its files. Later jobs are refused with -ENOSYS; that holds for a
 * table that never started, too. */
void private_table_stop(PrivateTable *table);

/* Runs the job and returns its result. */
long private_table_run(PrivateTable *table, PrivateJob *job);

/* Has a static job start once after this call, and does not wait for it. */
void private_table_post(PrivateTable *table, PrivateJob *job);

/* As os_syscall, on the table's thread. */
long private_syscall6(PrivateTable *table, long number, const long arguments[6]);
#define private_syscall(table, ...) PRIVATE_SYSCALL_PADDED(table, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PRIVATE_SYSCALL_PADDED(table, number, a, b, c, d, e, f, ...)                               \
    private_syscall6(table, number,                                                                \
                     (long[]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})
