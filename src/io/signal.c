/* The handler only marks the signal as pending and raises an event. A goroutine, the courier, waits
 * for that and does the sending. It lives as long as some channel wants a signal, and its wait on a
 * descriptor is what tells the deadlock report that something can still happen. */
#include "os/signal.h"
#include "os/disposition.h"
#include "os/epoll.h"
#include "poll/interest.h"
#include "sched/api/spawn.h"
#include "sched/run/gate.h"
#include "sync/chan.h"
#include "sync/heap.h"

#include <goro/io.h>
#include <goro/signal.h>
#include <goro/sync.h>
#include <goro/time.h>

enum {
    LAST_SIGNAL = 64,
    FIRST_LIBC_SIGNAL = 32
};

#define REFUSED_SIGNALS                                                                            \
    (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGSEGV) |        \
     SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) |          \
     SIGNAL_BIT(SIGSYS))

typedef struct Subscription {
    struct Subscription *next;
    goro_chan *chan;
    SignalMask wanted;
} Subscription;

static struct {
    _Atomic SignalMask pending;
    /* Set once, before any handler is installed. Never closed, as a handler may be running. */
    _Atomic int event;

    goro_mutex mutex; /* guards the rest */
    Subscription *subscriptions;
    SignalMask taken;
    bool has_courier;
    Disposition earlier[LAST_SIGNAL + 1];
} signals = {.event = -1};

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info;
    (void)context;
    /* Relaxed: the event's system calls order it before the courier's exchange. */
    atomic_fetch_or_explicit(&signals.pending, SIGNAL_BIT(number), memory_order_relaxed);
    os_event_raise(LOAD_RELAXED(&signals.event));
}

static void send_pending(void)
{
    SignalMask pending = atomic_exchange_explicit(&signals.pending, 0, memory_order_relaxed);
    for (; pending; pending &= pending - 1) {
        int number = __builtin_ctzll(pending) + 1;
        for (const Subscription *s = signals.subscriptions; s; s = s->next) {
            if (s->wanted & SIGNAL_BIT(number))
                (void)goro_chan_try_send(s->chan, &number);
        }
    }
}

static void run_courier(void *unused)
{
    (void)unused;
    int event = LOAD_RELAXED(&signals.event);
    for (bool needed = true; needed;) {
        int ready = goro_wait_fd(event, POLLIN);
        if (ready == -EBADF)
            fatal("the program has closed goro's descriptor for signals, %d", event);
        if (ready < 0) /* out of memory or of epoll's watches: signals come late, but come */
            (void)goro_sleep(10 * GORO_MS);
        os_event_clear(event);
        goro_mutex_lock(&signals.mutex);
        send_pending();
        needed = signals.has_courier = signals.subscriptions != NULL;
        goro_mutex_unlock(&signals.mutex);
    }
}

static int start_courier(void)
{
    Goroutine *self = runtime_enter();
    int result = poller_setup();
    runtime_leave(self);
    if (result == 0 && LOAD_RELAXED(&signals.event) < 0) {
        result = os_event_create();
        STORE_RELAXED(&signals.event, result);
    }
    if (result < 0)
        return result;
    result = goroutine_spawn(&(SpawnRequest){
        .entry.plain = run_courier,
        .attr = &(goro_attr){.name = "goro signals"},
        .creator_pc = CALLER_PC(),
        .flags = G_SYSTEM,
    });
    signals.has_courier = result == 0;
    return result;
}

/* The link that points to ch's subscription, or the NULL at the end of the list. */
static Subscription **find(const goro_chan *ch)
{
    Subscription **link = &signals.subscriptions;
    while (*link && (*link)->chan != ch)
        link = &(*link)->next;
    return link;
}

static int subscribe(goro_chan *ch, int number)
{
    Subscription **link = find(ch);
    if (!*link) {
        Subscription *added = heap_allocate(sizeof *added);
        if (!added)
            return -ENOMEM;
        int result = signals.has_courier ? 0 : start_courier();
        if (result < 0) {
            heap_free(added);
            return result;
        }
        *added = (Subscription){.chan = goro_chan_ref(ch)};
        *link = added;
    }
    send_pending(); /* what came earlier is not for this channel */
    (*link)->wanted |= SIGNAL_BIT(number);
    if (!(signals.taken & SIGNAL_BIT(number))) {
        signals.taken |= SIGNAL_BIT(number);
        signals.earlier[number] = os_disposition(number);
        os_signal_take(number, on_signal);
    }
    return 0;
}

static bool may_take(int number)
{
    return number >= 1 && number <= SIGRTMAX && !(REFUSED_SIGNALS & SIGNAL_BIT(number)) &&
           (number < FIRST_LIBC_SIGNAL || number >= SIGRTMIN);
}

int goro_signal_notify(goro_chan *ch, int signal_number)
{
    if (!ch || ch->element_size != sizeof(int) || !may_take(signal_number))
        return -EINVAL;
    goro_mutex_lock(&signals.mutex);
    int result = subscribe(ch, signal_number);
    goro_mutex_unlock(&signals.mutex);
    return result;
}

static void release_all_but_those_of_others(const Subscription *leaving)
{
    SignalMask kept = 0;
    for (const Subscription *s = signals.subscriptions; s; s = s->next)
        kept |= s == leaving ? 0 : s->wanted;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        if (signals.taken & ~kept & SIGNAL_BIT(number))
            (void)os_disposition_set(number, &signals.earlier[number]);
    }
    signals.taken = kept;
}

void goro_signal_stop(goro_chan *ch)
{
    goro_mutex_lock(&signals.mutex);
    Subscription **link = find(ch);
    Subscription *leaving = *link;
    if (leaving) {
        /* In this order, a signal that has been caught is sent, not lost. */
        release_all_but_those_of_others(leaving);
        send_pending();
        *link = leaving->next;
        if (!signals.subscriptions)
            os_event_raise(LOAD_RELAXED(&signals.event));
        goro_chan_unref(ch);
        heap_free(leaving);
    }
    goro_mutex_unlock(&signals.mutex);
}
