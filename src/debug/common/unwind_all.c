/* Every stack at one moment. */
#include "core/goroutine_pool.h"
#include "debug/common/unwind.h"
#include "os/clock.h"
#include "os/loader.h"
#include "sched/run/world.h"

#include <goro/sched.h>

#include <errno.h>

/* For the threads to stop. */
#define STOP_PATIENCE SECOND
/* For another's stop to end: in one try, between tries, and in all. */
#define TURN_PATIENCE MILLISECOND
#define TURN_PAUSE (4 * MILLISECOND)
#define TURN_LIMIT (5 * SECOND)

typedef struct Tour {
    StackVisitor visit;
    void *arg;
    int result;
    size_t own_depth;
    uintptr_t own_pcs[UNWIND_DEPTH];
} Tour;

static void visit_goroutines(const Tour *tour, const Machine *self)
{
    const Goroutine *caller = self ? LOAD_RELAXED(&self->current) : NULL;
    uintptr_t pcs[UNWIND_DEPTH];
    GoroutineCursor cursor = {0};
    for (const Goroutine *g; (g = goroutine_next(&cursor));) {
        /* An idle one still belongs to its creator, which may be a plain thread. */
        if ((g->flags & G_SYSTEM) || goroutine_state(g) == G_IDLE)
            continue;
        if (g == caller)
            tour->visit(g, tour->own_pcs, tour->own_depth, tour->arg);
        else
            tour->visit(g, pcs, unwind_goroutine(g, pcs, UNWIND_DEPTH), tour->arg);
    }
}

/* One that is woken meanwhile stays where it is until the forced stop ends. */
static void visit_waiting_threads(const Tour *tour)
{
    uintptr_t pcs[UNWIND_DEPTH];
    for (const Machine *m = machine_first(); m; m = m->all_next) {
        if (machine_state(m) != M_PLAIN || goroutine_state(&m->g0) != G_WAITING)
            continue;
        /* Partner: the stores in sleep_plain_thread. */
        const SwitchFrame *frame = atomic_load_explicit(&m->g0.context.frame, memory_order_seq_cst);
        if (frame)
            tour->visit(&m->g0, pcs, unwind_frame(frame, switch_frame_sp(frame), pcs, UNWIND_DEPTH),
                        tour->arg);
    }
}

static void stop_and_visit(void *arg)
{
    Tour *tour = arg;
    Machine *self = machine_current();
    if (!world_stop_forced(self, TURN_PATIENCE, STOP_PATIENCE))
        return;
    visit_goroutines(tour, self);
    visit_waiting_threads(tour);
    world_resume_forced(self);
    tour->result = 0;
}

/* The unwinder and the reading of symbols need the loader's lock, so nobody must be stopped while
 * holding it. But whoever has the world stopped now may need it too, so we wait mostly without. */
static void tour_in_turn(Tour *tour)
{
    for (int64_t deadline = NEVER;; os_sleep(TURN_PAUSE)) {
        os_with_loader_lock(stop_and_visit, tour);
        int64_t now = os_now();
        if (tour->result == 0 || now >= deadline)
            return;
        deadline = time_min(deadline, now + TURN_LIMIT);
    }
}

int unwind_all(StackVisitor visit, void *arg)
{
    Tour tour = {.visit = visit, .arg = arg, .result = -EBUSY};
    tour.own_depth = unwind_here(tour.own_pcs, UNWIND_DEPTH);
    Machine *self = machine_current();
    if (self && world_is_stopped_by(self)) {
        visit_goroutines(&tour, self);
        if (world_stop_is_forced())
            visit_waiting_threads(&tour);
        return 0;
    }
    /* As a marked call, so that another stopper need not wait for us. */
    bool marks = self && !LOAD_RELAXED(&self->in_runtime);
    if (marks)
        goro_block_begin();
    tour_in_turn(&tour);
    if (marks)
        goro_block_end();
    return tour.result;
}
