#include "sched/procs/spare.h"

#include "os/clock.h"
#include "os/thread.h"
#include "sched/state/mailbox.h"

void spare_put(Machine *m)
{
    machine_change(m, M_CACHED);
    m->idle_since = os_now();
    m->core = os_thread_cpu();
    m->previous = NULL;
    m->next = sched.newest_spare;
    *(m->next ? &m->next->previous : &sched.oldest_spare) = m;
    sched.newest_spare = m;
}

void spare_remove(Machine *m)
{
    *(m->previous ? &m->previous->next : &sched.newest_spare) = m->next;
    *(m->next ? &m->next->previous : &sched.oldest_spare) = m->previous;
}

/* It stays the watcher for a moment after it has been given a P. */
static Machine *free_watcher(void)
{
    return sched.watcher && machine_state(sched.watcher) == M_WATCHING ? sched.watcher : NULL;
}

bool spare_exists(void)
{
    return sched.newest_spare || free_watcher();
}

Machine *spare_take(void)
{
    Machine *watcher = free_watcher();
    Machine *m = sched.newest_spare;
    if (!m || (watcher && watcher == machine_current()))
        return watcher;
    spare_remove(m);
    return m;
}

Machine *spare_take_near(int core)
{
    Machine *m = sched.watcher == machine_current() ? NULL : sched.newest_spare;
    for (unsigned i = 0; m && i < NEIGHBOUR_SEARCH; i++, m = m->next) {
        if (m->core == core) {
            spare_remove(m);
            return m;
        }
    }
    return spare_take();
}

/* Under sched.lock: when the oldest is due to end. One for each P and the reserve stay for good, so
 * that an idle runtime has nothing to wake for. */
static int64_t next_retirement(void)
{
    if (!sched.oldest_spare)
        return NEVER;
    if (sched.threads - sched.threads_leaving > max_threads())
        return 0;
    unsigned kept = (unsigned)LOAD_RELAXED(&sched.count) + sched_reserve();
    if (LOAD_RELAXED(&sched.spare_count) <= kept)
        return NEVER;
    return sched.oldest_spare->idle_since + THREAD_RETIREMENT;
}

int64_t spare_retire(int64_t now)
{
    sched_lock();
    for (unsigned i = 0; i < RETIREMENTS_PER_ROUND && next_retirement() <= now; i++) {
        Machine *m = sched.oldest_spare;
        spare_remove(m);
        machine_change(m, M_PLAIN);
        m->dismissed = true;
        sched.threads_leaving++;
        sched_wake_later(&m->note);
    }
    int64_t next = next_retirement();
    sched_unlock();
    return next;
}
