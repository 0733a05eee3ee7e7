/* Timers, tickers and delayed calls.
 *
 * A timer fires by offering the time to a channel with room for one value. Stopping takes it off
 * its heap, after which it cannot be firing, and then empties the channel: so no stale value is
 * left, and a value that nobody received counts as not yet sent.
 *
 * A delayed call has its goroutine made when it is armed, so firing cannot fail. */
#include "core/clock.h"
#include "sched/api/holder.h"
#include "sched/api/spawn.h"
#include "sync/chan.h"
#include "sync/heap.h"

#include <goro/time.h>

/* While the timer is on a heap, that heap's lock guards `period` and `call`; otherwise `busy` does.
 * The fields after them are fixed. */
struct goro_timer {
    Timer timer;
    atomic_flag busy; /* held inside the runtime; not a Lock, since it spans timer_start */
    bool endless;     /* armed, but never due; under `busy` */
    int64_t period;
    Goroutine *call; /* to start when it fires */
    bool repeats;
    goro_chan *chan;
    void (*fn)(void *);
    void *arg;
    Holder holder; /* of a delayed call: shows `arg` to collectors, also while it is stopped */
};

/* Acquire: pairs with the clear in end_change. */
static Goroutine *begin_change(goro_timer *timer)
{
    Goroutine *self = runtime_enter();
    unsigned round = 0;
    while (atomic_flag_test_and_set_explicit(&timer->busy, memory_order_acquire))
        back_off(&round);
    return self;
}

/* Release: pairs with begin_change. */
static void end_change(Goroutine *self, goro_timer *timer)
{
    atomic_flag_clear_explicit(&timer->busy, memory_order_release);
    runtime_leave(self);
}

static int64_t fire(Timer *due, int64_t now, GoroutineList *woken)
{
    goro_timer *timer = CONTAINER_OF(due, goro_timer, timer);
    if (timer->call) {
        goroutine_list_push(woken, timer->call);
        timer->call = NULL;
        return NEVER;
    }
    chan_offer(timer->chan, &now, woken);
    if (!timer->repeats)
        return NEVER;
    /* The next tick keeps the original phase, however late this one is. */
    return time_after(now, timer->period - (now - due->deadline) % timer->period);
}

/* Returns whether it was pending. *unused gets a goroutine to discard outside the runtime. */
static bool disarm(goro_timer *timer, Goroutine **unused)
{
    bool pending = timer_remove(&timer->timer) || timer->endless;
    timer->endless = false;
    *unused = timer->call;
    timer->call = NULL;
    if (timer->chan && chan_discard_values(timer->chan))
        pending = true;
    return pending;
}

/* One that is never due stays off the heaps, where it would hide a deadlock. */
static void arm(Goroutine *self, goro_timer *timer, int64_t duration)
{
    edge_release(timer->call ? (const void *)timer->call : timer->chan->buffer);
    timer->period = duration;
    timer->timer.deadline = clock_deadline(duration);
    timer->endless = timer->timer.deadline == NEVER;
    if (!timer->endless)
        timer_start(self, &timer->timer);
}

static int restart(goro_timer *timer, int64_t duration, Goroutine *call)
{
    Goroutine *unused;
    Goroutine *self = begin_change(timer);
    bool pending = disarm(timer, &unused);
    timer->call = call;
    arm(self, timer, duration);
    end_change(self, timer);
    if (unused)
        goroutine_discard(unused);
    return pending;
}

static goro_timer *allocate(void)
{
    goro_timer *timer = heap_allocate(sizeof *timer);
    if (timer)
        *timer = (goro_timer){.timer.fire = fire, .busy = ATOMIC_FLAG_INIT};
    return timer;
}

static goro_timer *new_with_channel(int64_t duration, bool repeats)
{
    goro_chan *chan = chan_new_without_roots(sizeof(int64_t), 1);
    goro_timer *timer = chan ? allocate() : NULL;
    if (!timer) {
        goro_chan_unref(chan);
        return NULL;
    }
    timer->chan = chan;
    timer->repeats = repeats;
    restart(timer, duration, NULL);
    return timer;
}

goro_timer *goro_timer_new(int64_t duration)
{
    return new_with_channel(duration, false);
}

goro_timer *goro_ticker_new(int64_t period)
{
    return period > 0 ? new_with_channel(period, true) : NULL;
}

static int prepare_call(goro_timer *timer, const GoroutineKind *kind, uintptr_t creator_pc,
                        Goroutine **call)
{
    SpawnRequest request = {
        .entry.plain = timer->fn,
        .arg = kind ? timer : timer->arg,
        .kind = kind,
        .creator_pc = creator_pc,
    };
    return goroutine_prepare(&request, call);
}

/* Nobody has a handle to this timer, so its call frees it. */
static void run_unowned(Goroutine *self)
{
    goro_timer *timer = self->arg;
    self->arg = timer->arg;
    goro_timer_free(timer);
    self->entry.plain(self->arg);
}

static void list_argument(Holder *holder, const RootVisit *visit)
{
    goro_timer *timer = CONTAINER_OF(holder, goro_timer, holder);
    root_report(visit, 0, GORO_ROOT_ARGUMENT, &timer->arg, sizeof timer->arg);
}

int goro_after_func(int64_t duration, void (*fn)(void *), void *arg, goro_timer **timer)
{
    static const GoroutineKind unowned = {.body = run_unowned};
    runtime_poll();
    if (timer)
        *timer = NULL;
    if (!fn)
        return -EINVAL;
    goro_timer *made = allocate();
    if (!made)
        return -ENOMEM;
    made->fn = fn;
    holder_add(&made->holder, list_argument);
    made->arg = arg;
    Goroutine *call;
    int error = prepare_call(made, timer ? NULL : &unowned, CALLER_PC(), &call);
    if (error) {
        goro_timer_free(made);
        return error;
    }
    if (timer)
        *timer = made;
    restart(made, duration, call);
    return 0;
}

goro_chan *goro_timer_chan(const goro_timer *timer)
{
    return timer ? timer->chan : NULL;
}

bool goro_timer_stop(goro_timer *timer)
{
    if (!timer)
        return false;
    Goroutine *unused;
    Goroutine *self = begin_change(timer);
    bool pending = disarm(timer, &unused);
    end_change(self, timer);
    if (unused)
        goroutine_discard(unused);
    return pending;
}

int goro_timer_reset(goro_timer *timer, int64_t duration)
{
    if (!timer || (timer->repeats && duration <= 0))
        return -EINVAL;
    Goroutine *call = NULL;
    int error = timer->fn ? prepare_call(timer, NULL, CALLER_PC(), &call) : 0;
    return error ? error : restart(timer, duration, call);
}

/* Stopping also waits out a reset whose firing has led to this call. */
void goro_timer_free(goro_timer *timer)
{
    if (!timer)
        return;
    goro_timer_stop(timer);
    if (timer->fn)
        holder_remove(&timer->holder);
    goro_chan_unref(timer->chan);
    heap_free(timer);
}
