/* GORO_DEBUG=scheddetail=1. As in Go, nothing is stopped, so the lines need not agree with each
 * other. Only fields of records that are never unmapped are read: a goroutine's name may be freed
 * at any moment. */
#include "debug/dump/sched_detail.h"

#include "debug/common/text.h"
#include "debug/common/wait_reason.h"
#include "sched/state/sched.h"

#include <inttypes.h>
#include <unistd.h>

/* For a plain field that its owner may be changing. */
#define GLANCE_AT(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

static void print_machine_of(Text *text, const Machine *m)
{
    if (m)
        text_format(text, " m=%d", m->id);
    else
        text_put(text, " m=nil");
}

static void print_goroutine_of(Text *text, const char *key, const Goroutine *g)
{
    uint64_t id = g ? GLANCE_AT(g->id) : 0;
    if (id)
        text_format(text, " %s=%" PRIu64, key, id);
    else
        text_format(text, " %s=nil", key);
}

static void print_proc(Text *text, const Proc *p)
{
    static const char *const states[] = {
        [P_DEAD] = "dead", [P_IDLE] = "idle", [P_RUNNING] = "running"};
    text_format(text, "  P%d: status=%s", p->id, states[proc_state(p)]);
    print_machine_of(text, LOAD_RELAXED(&p->m));
    text_format(text, " runqsize=%u", run_queue_length(&p->queue));
    print_goroutine_of(text, "runnext", LOAD_RELAXED(&p->queue.next));
    text_format(text, " steals=%" PRIu64 " timers=%s\n", LOAD_RELAXED(&p->counters.steals),
                timer_heap_earliest(&p->timers) == NEVER ? "false" : "true");
}

static void print_machine(Text *text, const Machine *m)
{
    static const char *const states[] = {
        [M_PLAIN] = "plain",         [M_ACTIVE] = "running",    [M_IDLE] = "idle",
        [M_CACHED] = "asleep",       [M_WATCHING] = "watching", [M_WITHOUT_P] = "without-p",
        [M_SUSPENDED] = "suspended",
    };
    MachineState state = machine_state(m);
    if (state == M_DEAD)
        return;
    text_format(text, "  M%d: status=%s tid=%d", m->id, states[state], LOAD_RELAXED(&m->tid));
    const Proc *p = machine_proc(m);
    if (p)
        text_format(text, " p=%d", p->id);
    else
        text_put(text, " p=nil");
    print_goroutine_of(text, "curg", LOAD_RELAXED(&m->current));
    text_format(text, " spinning=%s preemptoff=%u blocking=%u locks=%u\n",
                GLANCE_AT(m->spinning) ? "true" : "false", LOAD_RELAXED(&m->preempt_off),
                LOAD_RELAXED(&m->blocking), GLANCE_AT(m->thread_locks));
}

static void print_goroutine(Text *text, const Goroutine *g)
{
    GoroutineState state = goroutine_state(g);
    if (state == G_DEAD)
        return;
    text_format(text, "  G%" PRIu64 ": status=%s", GLANCE_AT(g->id), goroutine_state_name(state));
    if (state == G_WAITING)
        text_format(text, "(%s)", wait_reason_name(GLANCE_AT(g->wait_reason)));
    const Machine *m = GLANCE_AT(g->m);
    print_machine_of(text, m && LOAD_RELAXED(&m->current) == g ? m : NULL);
    text_put(text, "\n");
}

void sched_detail_print(void)
{
    Text text = {.fd = STDERR_FILENO};
    const Proc *p;
    for (int id = 0; id < sched_limit() && (p = sched_proc(id)); id++)
        print_proc(&text, p);
    for (const Machine *m = machine_first(); m; m = m->all_next)
        print_machine(&text, m);
    GoroutineCursor cursor = {0};
    for (const Goroutine *g; !text.error && (g = goroutine_next(&cursor));)
        print_goroutine(&text, g);
    (void)text_flush(&text);
}
