#include "io/alert.h"

#include "poll/poller.h"
#include "sched/api/park.h"

void alert_raise(void)
{
    poller_raise_alert();
}

void alert_wait(void)
{
    Goroutine *self = runtime_enter();
    while (!poller_take_alert()) {
        wait_begin(self, WAIT_FD, (uintptr_t)-1, 0);
        poller_await_alert(self);
        poll_soon(self);
        (void)wait_park(self, NEVER);
    }
    runtime_leave(self);
}
