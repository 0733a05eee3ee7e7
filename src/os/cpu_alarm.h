/* Alarms that send SIGURG to a thread only while it runs its own code, so that no system call of
 * its fails with EINTR. Any thread may arm one. Each rings once per arming. */
#pragma once

#include "base/compiler.h"

#include <signal.h>

/* Whether a SIGURG is from either kind of alarm. */
bool cpu_alarm_sent(const siginfo_t *info);

/* A timer on the thread's CPU clock: it rings at the next kernel tick that finds it running.
 * Returns the timer, or a negative errno. */
int cpu_timer_create(int tid);
int cpu_timer_arm(int timer);
void cpu_timer_delete(int timer);

/* A perf task clock: it rings after about 50 us of running. Returns a descriptor in
 * kernel_table, or a negative errno, also beyond 1,024 alarms and under a seccomp filter. It gives
 * -EAGAIN until perf_alarm_setup has run, which starts a thread and may sleep for milliseconds.
 * Arming does not wait, and takes effect a few microseconds later. */
void perf_alarm_setup(void);
int perf_alarm_create(int tid);
void perf_alarm_arm(int alarm);
void perf_alarm_delete(int alarm);
