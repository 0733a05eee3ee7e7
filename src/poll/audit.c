#include "poll/audit.h"

#include "base/time.h"
#include "os/fd.h"
#include "os/socket.h"
#include "poll/interest.h"
#include "poll/poller.h"

/* Together these keep audits to about 2% of one CPU. */
#define AUDIT_PERIOD (5 * MILLISECOND)
enum {
    CHECKS_PER_AUDIT = 64,
    VISITS_PER_AUDIT = 1024, /* most find no waiter, and make no system call */
    NO_DESCRIPTOR = -1,
};

/* Both lists are linked through `next_listed`. */
static struct {
    _Alignas(CACHE_LINE) _Atomic int newest;
    _Atomic bool running; /* whoever sets it may write the rest */
    _Atomic int backlog;  /* taken from `newest` as a whole, once the last lot is done */
    _Atomic int64_t last_at;
} audit = {.newest = NO_DESCRIPTOR, .backlog = NO_DESCRIPTOR};

void audit_list_anew(Descriptor *descriptor, int fd)
{
    descriptor->listed = true;
    int newest = LOAD_RELAXED(&audit.newest);
    /* Sequentially consistent, with the load in audit_due: a sleeper announces itself first. */
    do
        descriptor->next_listed = newest;
    while (!atomic_compare_exchange_weak_explicit(&audit.newest, &newest, fd, memory_order_seq_cst,
                                                  memory_order_relaxed));
    if (newest == NO_DESCRIPTOR)
        poller_interrupt_sleeper();
}

int64_t audit_due(void)
{
    /* In this order, as the list passes from each to the next. */
    bool idle = atomic_load_explicit(&audit.newest, memory_order_seq_cst) == NO_DESCRIPTOR &&
                !atomic_load_explicit(&audit.running, memory_order_seq_cst) &&
                atomic_load_explicit(&audit.backlog, memory_order_seq_cst) == NO_DESCRIPTOR;
    return idle ? NEVER : LOAD_RELAXED(&audit.last_at) + AUDIT_PERIOD;
}

int64_t audit_timeout(Descriptor *descriptor, int fd, Direction direction)
{
    int64_t timeout = os_socket_timeout(fd, direction == READING ? SO_RCVTIMEO : SO_SNDTIMEO);
    unsigned others = descriptor->timed & ~(1U << direction);
    descriptor->timed = (others | (unsigned)(timeout != NEVER) << direction) & 3U;
    return timeout;
}

/* Under the lock. Returns the events whose waiters should look again, for a timeout. */
static uint32_t check_watches(Descriptor *descriptor, int fd)
{
    bool own = descriptor->kind != DESCRIPTOR_FOREIGN;
    uint32_t identity = own ? descriptor->identity : os_fd_identity(fd);
    uint32_t events = 0;
    const WatchQueue *queue = &descriptor->watches;
    for (Watch *watch = queue->first; watch; watch = watch_queue_next(queue, watch)) {
        if (!watch->identity)
            watch->identity = identity;
        Direction direction = watch_direction(watch);
        if (watch->holds_turn && descriptor->kind != DESCRIPTOR_FILE &&
            !(descriptor->timed & 1U << direction) &&
            audit_timeout(descriptor, fd, direction) != NEVER)
            events |= watch->events;
    }
    return events;
}

/* Under the lock. */
static void check(Descriptor *descriptor, int fd, GoroutineList *woken)
{
    interest_verify(descriptor, fd);
    uint32_t events = descriptor->stranded ? POLLHUP : check_watches(descriptor, fd);
    if (events)
        descriptor_notify(descriptor, events, woken);
}

void audit_run(int64_t now, GoroutineList *woken)
{
    /* Pairs with the store below, and the loads in audit_due. */
    if (atomic_exchange_explicit(&audit.running, true, memory_order_seq_cst))
        return;
    STORE_RELAXED(&audit.last_at, now);
    int fd = LOAD_RELAXED(&audit.backlog);
    if (fd == NO_DESCRIPTOR)
        fd = atomic_exchange_explicit(&audit.newest, NO_DESCRIPTOR, memory_order_seq_cst);
    for (int checks = 0, visits = 0;
         fd != NO_DESCRIPTOR && checks < CHECKS_PER_AUDIT && visits < VISITS_PER_AUDIT; visits++) {
        Descriptor *descriptor = descriptor_at(fd);
        descriptor_lock(descriptor);
        int next = descriptor->next_listed;
        if (descriptor->watches.first) {
            checks++;
            check(descriptor, fd, woken);
        }
        descriptor->listed = false;
        descriptor_unlock(descriptor);
        fd = next;
    }
    atomic_store_explicit(&audit.backlog, fd, memory_order_seq_cst);
    atomic_store_explicit(&audit.running, false, memory_order_seq_cst);
}
