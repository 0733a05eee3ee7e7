/* Waiting until a descriptor is ready: in a goroutine, or with none yet.
 *
 * goro_go_when_ready prepares a goroutine and leaves it idle, with no stack, as the owner of a
 * watch. Whoever takes that watch out of its queue, under the descriptor's lock, starts it. */
#include "core/cancel.h"
#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"
#include "poll/interest.h"
#include "sched/api/park.h"
#include "sched/api/spawn.h"
#include "sync/heap.h"

#include <goro/io.h>

typedef void ReadyFunction(int result, void *arg);

typedef struct Standby {
    Watch watch;
    Timer timer;
} Standby;

/* In the goroutine's inline argument. */
typedef struct StandbyCall {
    Standby *standby;
    ReadyFunction *function;
    int64_t deadline;
    bool expired; /* under the descriptor's lock */
} StandbyCall;
_Static_assert(sizeof(StandbyCall) <= INLINE_ARGUMENT_SIZE, "it fits in the goroutine's record");

static StandbyCall *call_of(Goroutine *g)
{
    return (StandbyCall *)(void *)g->inline_argument;
}

/* Inside the runtime. Returns revents, -EAGAIN at the deadline, or another negative errno. */
static int wait_until_ready(Goroutine *self, Watch *watch, int64_t deadline)
{
    int result = 0;
    while (result == 0 && (result = watch_probe(watch)) == 0) {
        wait_begin(self, WAIT_FD, (uintptr_t)watch->fd,
                   WAIT_CANCELLABLE | (deadline == NEVER ? 0 : WAIT_CONTESTED));
        if (watch_start(watch, self)) {
            poll_soon(self);
            result = wait_park(self, deadline);
        }
        watch_stop(watch);
    }
    return result;
}

int goro_wait_fd(int fd, int events)
{
    Goroutine *self = runtime_enter();
    Watch watch;
    watch_init(&watch, fd, events);
    int result = cancel_check(self);
    if (result == 0)
        result = wait_until_ready(self, &watch, NEVER);
    runtime_leave(self);
    if (is_sanitized() && result > 0)
        sanitizer_received(fd);
    return result;
}

static int64_t expire(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)now;
    Watch *watch = &CONTAINER_OF(timer, Standby, timer)->watch;
    descriptor_lock(watch->descriptor);
    call_of(watch->goroutine)->expired = true;
    if (watch->next) {
        interest_remove(watch->descriptor, watch);
        if (wait_claim(watch->goroutine))
            goroutine_list_push(woken, watch->goroutine);
    }
    descriptor_unlock(watch->descriptor);
    return NEVER;
}

static void run_when_ready(Goroutine *self);

/* Hands the standby to a new goroutine, which starts at once unless `may_wait`. */
static int stand_by(StandbyCall call, void *arg, uintptr_t creator_pc, bool may_wait)
{
    static const GoroutineKind kind = {.body = run_when_ready};
    SpawnRequest request = {
        .entry.plain = (void (*)(void *))(void (*)(void))call.function, /* for dumps to name */
        .arg = arg,
        .kind = &kind,
        .creator_pc = creator_pc,
    };
    Goroutine *g;
    int error = goroutine_prepare(&request, &g);
    if (error)
        return error;
    Goroutine *self = runtime_enter();
    Watch *watch = &call.standby->watch;
    *call_of(g) = call;
    watch->goroutine = g;
    /* The timer comes first: once the watch is queued, the goroutine may run and free it. */
    call.standby->timer = (Timer){.deadline = call.deadline, .fire = expire};
    if (may_wait && call.deadline != NEVER)
        timer_start(self, &call.standby->timer);

    Descriptor *descriptor = watch->descriptor;
    descriptor_lock(descriptor);
    bool waits = may_wait && !call_of(g)->expired && watch_enqueue(watch);
    if (waits)
        STORE_RELAXED(&g->claim, CLAIM_SOLE);
    descriptor_unlock(descriptor);
    if (waits) {
        poll_soon(self);
    } else {
        GoroutineList starting = {0};
        goroutine_list_push(&starting, g);
        wake_all(self, &starting);
    }
    runtime_leave(self);
    return 0;
}

static void run_when_ready(Goroutine *self)
{
    Standby *standby = call_of(self)->standby;
    (void)runtime_enter();
    (void)timer_remove(&standby->timer);
    StandbyCall call = *call_of(self);
    watch_stop(&standby->watch);
    int result = watch_probe(&standby->watch);
    runtime_leave(self);

    /* Somebody else took the data: another goroutine waits on, so that this stack goes back. */
    if (result == 0 && !call.expired && clock_now() < call.deadline) {
        if (stand_by(call, self->arg, self->creator_pc, true) == 0)
            return;
        result = wait_until_ready(runtime_enter(), &standby->watch, call.deadline);
        runtime_leave(self);
    }
    if (is_sanitized() && result > 0)
        sanitizer_received(standby->watch.fd);
    heap_free(standby);
    call.function(result ? result : -EAGAIN, self->arg);
}

int goro_go_when_ready(int fd, int events, int64_t timeout, void (*fn)(int result, void *arg),
                       void *arg)
{
    if (!fn)
        return -EINVAL;
    Standby *standby = heap_allocate(sizeof *standby);
    if (!standby)
        return -ENOMEM;
    watch_init(&standby->watch, fd, events);
    Goroutine *self = runtime_enter();
    int result = watch_probe(&standby->watch);
    StandbyCall call = {.standby = standby, .function = fn, .deadline = clock_deadline(timeout)};
    runtime_leave(self);
    if (result >= 0)
        result = stand_by(call, arg, CALLER_PC(), result == 0 && timeout > 0);
    if (result < 0)
        heap_free(standby);
    return result;
}
