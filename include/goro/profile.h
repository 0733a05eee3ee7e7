/* Profiles in the format that `go tool pprof` reads, with function names, so that it needs no
 * binary.
 *
 * Each sample carries its goroutine's labels, and its name as the label `goro.name`. A stack keeps
 * its innermost 128 frames, and a name its first 128 bytes. A profile holds 64 MiB of distinct
 * samples; what comes after that is counted under the function `(profile full)`.
 *
 * A profile is written as by goro_write, but no scope cuts it short. The descriptor stays open. */
#ifndef GORO_PROFILE_H
#define GORO_PROFILE_H

#include <goro/common.h>

/* Starts sampling each thread of the process once per `period` of its CPU time: from 1 ms to 1 s,
 * or 0 for 10 ms. Returns 0, -EINVAL, -EBADF if fd is not open for writing, -EBUSY if a CPU profile
 * is running or the program handles SIGPROF itself, or the error that left it without memory,
 * timers or /proc.
 *
 * goro takes SIGPROF from then on, and a thread that blocks it is not sampled. A new thread is
 * found within about 10 ms. As with preemption, no call fails with EINTR. While the profile runs,
 * deadlocks are not reported. Under ThreadSanitizer a sample has only its innermost frame. */
GORO_API int goro_cpu_profile_start(int fd, int64_t period);

/* Ends the CPU profile and writes it. Returns 0, -EINVAL if none is running, -ENOMEM or the error
 * of the write. */
GORO_API int goro_cpu_profile_stop(void);

/* Starts recording where goroutines and plain threads wait for each other: in channels, select,
 * locks, condition variables, wait groups and scopes, but not in sleeps or I/O. A wait counts if it
 * begins and ends during the profile, and lasts until the waiter runs again. Every wait as long as
 * `period` is recorded, and a weighted sample of shorter ones; 0 records all. Returns 0, -EBADF if
 * fd is not open for writing, -EBUSY if a blocking profile is running, or -ENOMEM. */
GORO_API int goro_blocking_profile_start(int fd, int64_t period);

/* Ends the blocking profile and writes it. Returns as goro_cpu_profile_stop. */
GORO_API int goro_blocking_profile_stop(void);

/* Writes where every goroutine is now, with what it is doing as the label `goro.state`. It stops
 * the world while it reads the stacks, as goro_dump does.
 * Returns 0, -EBADF if fd is not open for writing, -EBUSY if another thread keeps the world stopped
 * for five seconds, -ENOMEM or the error of the write. */
GORO_API int goro_goroutine_profile(int fd);

#endif
