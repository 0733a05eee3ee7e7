/* Goroutines that stop only where they call goro. The SIGURG handler leaves a G_POLLS goroutine
 * alone, so its requests wait at the gate, as they did in Go before 1.14. */
#include "sched/run/gate.h"

#include <goro/collect.h>

bool goro_safepoints_only(bool on)
{
    Goroutine *self = runtime_enter();
    bool was_on = self->flags & G_POLLS;
    self->flags = (uint8_t)(on ? self->flags | G_POLLS : self->flags & ~G_POLLS);
    runtime_leave(self);
    return was_on;
}

const volatile uint32_t *goro_safepoint(void)
{
    runtime_poll();
    /* The program reads it as a plain word: an atomic one has the same layout. */
    return (const volatile uint32_t *)(const volatile void *)&goroutine_current()->m->requests;
}
