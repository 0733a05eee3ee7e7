#include "core/cancel.h"
#include "core/clock.h"
#include "sched/api/park.h"

#include <goro/time.h>

int64_t goro_now(void)
{
    runtime_poll();
    return clock_now();
}

int goro_sleep(int64_t duration)
{
    Goroutine *self = runtime_enter();
    int result = cancel_check(self);
    if (result == 0 && duration > 0) {
        int64_t deadline = clock_deadline(duration);
        wait_begin(self, WAIT_SLEEP, 0, WAIT_CONTESTED | WAIT_CANCELLABLE);
        result = wait_park(self, deadline);
    }
    runtime_leave(self);
    return result == -EAGAIN ? 0 : result;
}
