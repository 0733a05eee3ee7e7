/* Lets a signal handler wake one goroutine, with no descriptor. For the deadlock check, the wait
 * counts as one that something outside can end. */
#pragma once

/* Safe in a signal handler. What the caller wrote before is visible after alert_wait. */
void alert_raise(void);

/* Outside the runtime, by one goroutine at a time: waits until the alert has been raised since this
 * last returned. */
void alert_wait(void);
