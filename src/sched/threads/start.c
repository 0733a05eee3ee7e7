#include "sched/threads/start.h"

#include "base/fork.h"
#include "base/hooks.h"
#include "base/settings.h"
#include "core/labels.h"
#include "os/clock.h"
#include "os/deferred_signals.h"
#include "os/thread.h"
#include "poll/poller.h"
#include "sched/procs/resize.h"
#include "sched/run/crossing.h"
#include "sched/run/ending.h"
#include "sched/run/first_call.h"
#include "sched/run/fork.h"
#include "sched/run/gate.h"
#include "sched/run/program_handlers.h"
#include "sched/run/world.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"
#include "sched/threads/spawner.h"
#include "sched/threads/sysmon.h"

#include <goro/common.h>

#include <pthread.h>

/* Both are written once, as the library is loaded. */
SURVIVES_FORK static bool loaded;
SURVIVES_FORK static pthread_key_t thread_exit_key;

static pthread_once_t setup_once = PTHREAD_ONCE_INIT;
static _Atomic bool has_threads; /* or somebody is starting them; it orders nothing */

/* A thread takes sched.lock to get or give up its record, and has no runtime to be inside of. A
 * handler that ran then might call goro, or sleep until a collection ends. Returns the old mask. */
static SignalMask hold_signals(void)
{
    SignalMask mask = os_signal_mask();
    os_signal_block_all();
    return mask;
}

/* A worker comes here only if it was ended from under its goroutine. */
static void thread_exits(void *record)
{
    Machine *m = record;
    if (m != machine_current()) /* the record is from before a fork */
        return;
    if (LOAD_RELAXED(&m->current) != &m->g0)
        fatal("pthread_exit or pthread_cancel has ended a thread that was running a goroutine");
    if (world_is_stopped_by(m))
        fatal("a thread ended between goro_stop_world and goro_start_world");
    if (m->g0.cancel)
        fatal("a thread ended inside a scope that it began");
    if (m->g0.locals)
        hooks.drop_locals(&m->g0);
    crossing_clean_up(&m->g0);
    Labels *labels = m->g0.labels;
    m->g0.labels = NULL;
    labels_unref(labels);
    SignalMask mask = hold_signals();
    driver->note_thread_exits(m);
    machine_set_current(NULL);
    machine_free(m);
    sysmon_note_thread_ends();
    os_signal_set_mask(mask);
}

/* The first call may be one that cannot fail, so a shortage delays it. */
static void wait_for_resources(void)
{
    WARN_ONCE("out of memory or threads; waiting for some to start the runtime with");
    os_sleep(10 * MILLISECOND);
}

/* First among constructors, so that the program's fork handlers find goro ready in the child. */
__attribute__((constructor(101))) static void load(void)
{
    if (loaded)
        return;
    loaded = true;
    os_thread_setup();
    while (pthread_key_create(&thread_exit_key, thread_exits) != 0)
        wait_for_resources();
    while (ending_setup() != 0)
        wait_for_resources();
    while (fork_setup() != 0)
        wait_for_resources();
}

void start_threads(void)
{
    if (LOAD_RELAXED(&has_threads) ||
        atomic_exchange_explicit(&has_threads, true, memory_order_relaxed))
        return;
    int saved_errno = errno;
    (void)poller_setup(); /* if this fails, the first wait for a descriptor tries again */
    while (os_thread_probe_setup() != 0)
        wait_for_resources();
    while (spawner_start() != 0)
        wait_for_resources();
    ending_note_threads();
    errno = saved_errno;
}

static void set_up(void)
{
    load(); /* another constructor may have come first */
    fork_note_start();
    hooks.start();
    fork_carry_settings();
    gate_setup();
    program_handlers_setup();
    while (resize_setup() != 0)
        wait_for_resources();
    driver->setup();
}

/* After the first caller has its record, so that it is M0. */
static void start_threads_for_tools(void)
{
    if (!every_call_is_watched() && !settings.schedtrace)
        return;
    os_hold_signals_begin();
    start_threads();
    os_hold_signals_end();
}

bool machine_watch_exit(Machine *m)
{
    return pthread_setspecific(thread_exit_key, m) == 0;
}

/* NULL if memory has run out. */
static Machine *take_record(void)
{
    SignalMask mask = hold_signals();
    /* A handler may have called goro since the caller looked. */
    Machine *m = machine_current();
    if (!m) {
        m = machine_new();
        machine_set_current(m);
    }
    os_signal_set_mask(mask);
    return m;
}

Machine *machine_adopt(void)
{
    int saved_errno = errno;
    os_hold_signals_begin();
    pthread_once(&setup_once, set_up);
    os_hold_signals_end();
    Machine *m;
    while (!(m = take_record()))
        wait_for_resources();
    start_threads_for_tools();
    while (!machine_watch_exit(m))
        wait_for_resources();
    ending_watch_if_main();
    fork_hand_over(m);
    errno = saved_errno;
    return m;
}
