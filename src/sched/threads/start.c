/* The runtime's first use, and each plain thread's. */
#include "sched/threads/start.h"

#include "base/hooks.h"
#include "core/labels.h"
#include "os/clock.h"
#include "sched/procs/resize.h"
#include "sched/run/gate.h"
#include "sched/run/world.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"
#include "sched/threads/spawner.h"
#include "sched/threads/sysmon.h"

#include <goro/common.h>

#include <pthread.h>

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit_key;
static bool forked; /* written only in a child, which has one thread */

static void note_fork_in_child(void)
{
    forked = true;
    Machine *m = machine_current();
    if (m)
        machine_request(m, ATTEND_FORKED);
}

/* A worker comes here only if it was ended from under its goroutine. */
static void thread_exits(void *record)
{
    Machine *m = record;
    if (forked)
        return;
    if (LOAD_RELAXED(&m->current) != &m->g0)
        fatal("pthread_exit or pthread_cancel has ended a thread that was running a goroutine");
    if (world_is_stopped_by(m))
        fatal("a thread ended between goro_stop_world and goro_start_world");
    if (m->g0.cancel)
        fatal("a thread ended inside a scope that it began");
    if (m->g0.locals)
        hooks.drop_locals(&m->g0);
    Labels *labels = m->g0.labels;
    m->g0.labels = NULL;
    labels_unref(labels);
    driver->note_thread_exits(m);
    machine_set_current(NULL);
    machine_free(m);
    sysmon_note_thread_ends();
}

/* The first call may be one that cannot fail, so a shortage delays it. */
static void wait_for_resources(void)
{
    WARN_ONCE("out of memory or threads; waiting for some to start the runtime with");
    os_sleep(10 * MILLISECOND);
}

static void start_runtime(void)
{
    hooks.start();
    gate_setup();
    while (pthread_key_create(&thread_exit_key, thread_exits) != 0)
        wait_for_resources();
    while (pthread_atfork(NULL, NULL, note_fork_in_child) != 0)
        wait_for_resources();
    while (resize_setup() != 0)
        wait_for_resources();
    driver->setup();
    while (spawner_start() != 0)
        wait_for_resources();
}

bool machine_watch_exit(Machine *m)
{
    return pthread_setspecific(thread_exit_key, m) == 0;
}

Machine *machine_adopt(void)
{
    if (forked)
        gate_refuse_forked_child();
    int saved_errno = errno;
    pthread_once(&start_once, start_runtime);
    Machine *m;
    while (!(m = machine_new()))
        wait_for_resources();
    machine_set_current(m);
    while (!machine_watch_exit(m))
        wait_for_resources();
    errno = saved_errno;
    return m;
}
