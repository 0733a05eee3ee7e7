#include "replay/policy.h"

#include "os/memory.h"
#include "sched/state/machine.h"

#include <string.h>

enum {
    MOST_CHANGE_POINTS = 3,
    /* The paper's bound on the length of a run is not known, so each seed guesses a power of two.
     */
    SHORTEST_HORIZON_BITS = 3,
    HORIZON_CHOICES = 16,
    /* Strict priorities would let a polling loop starve whoever it waits for. Once in this many
     * steps, the one that is running goes to the bottom and a random one to the top. */
    FAIRNESS_PERIOD = 1024,
    REMEMBERED_CHANGES = 32,
    FIRST_CAPACITY = 4096,
};

/* Initial priorities lie from 0 up to this. */
#define TOP_INITIAL_PRIORITY (INT64_MAX / 2)

typedef struct Contender {
    int64_t priority;
    Goroutine *g;
} Contender;

typedef struct PriorityChange {
    uint64_t name;
    int64_t priority;
} PriorityChange;

static struct {
    Random random;
    bool uniform;
    uint64_t salt;  /* of the initial priorities */
    uint64_t steps; /* those at which there was a choice */
    uint64_t change_points[MOST_CHANGE_POINTS];
    int64_t lowest;
    int64_t highest;
    /* Whoever drops out of this ring has its initial priority again after its next wait. */
    PriorityChange changes[REMEMBERED_CHANGES];
    unsigned next_change;

    Contender *ready; /* a binary heap, highest first */
    size_t count;
    size_t capacity;
} policy;

void policy_setup(uint64_t seed)
{
    Random *random = &policy.random;
    random->state = seed;
    policy.salt = random_next(random);
    policy.uniform = seed & 1;
    policy.lowest = -MOST_CHANGE_POINTS;
    policy.highest = TOP_INITIAL_PRIORITY;

    /* Short runs are the commonest, so the lesser of two guesses counts. */
    uint32_t first = random_below(random, HORIZON_CHOICES);
    uint32_t second = random_below(random, HORIZON_CHOICES);
    uint32_t horizon = 1U << (SHORTEST_HORIZON_BITS + (first < second ? first : second));
    uint32_t points = random_below(random, MOST_CHANGE_POINTS + 1);
    for (uint32_t i = 0; i < points; i++)
        policy.change_points[i] = 1 + random_below(random, horizon);
}

uint64_t policy_draw(void)
{
    return random_next(&policy.random);
}

/* The same in every run, and never 0. */
static uint64_t name_of(const Goroutine *g)
{
    return (g->flags & G_THREAD) ? -(uint64_t)g->m->replay.number : g->id;
}

static PriorityChange *find_change(uint64_t name)
{
    for (size_t i = 0; i < REMEMBERED_CHANGES; i++) {
        if (policy.changes[i].name == name)
            return &policy.changes[i];
    }
    return NULL;
}

static int64_t priority_of(const Goroutine *g)
{
    if (policy.uniform)
        return 0;
    uint64_t name = name_of(g);
    const PriorityChange *change = find_change(name);
    return change ? change->priority : (int64_t)(random_next(&(Random){policy.salt + name}) >> 2);
}

static void set_priority(const Goroutine *g, int64_t priority)
{
    uint64_t name = name_of(g);
    PriorityChange *change = find_change(name);
    if (!change)
        change = &policy.changes[policy.next_change++ % REMEMBERED_CHANGES];
    *change = (PriorityChange){name, priority};
}

void policy_note_yield(const Goroutine *g)
{
    set_priority(g, --policy.lowest);
}

static void grow(void)
{
    size_t capacity = policy.capacity ? 2 * policy.capacity : FIRST_CAPACITY;
    Contender *ready = os_map(capacity * sizeof *ready);
    if (!ready)
        fatal("GORO_SEED: out of memory for %zu runnable goroutines", capacity);
    if (policy.ready) {
        memcpy(ready, policy.ready, policy.count * sizeof *ready);
        os_unmap(policy.ready, policy.capacity * sizeof *ready);
    }
    policy.ready = ready;
    policy.capacity = capacity;
}

/* Fills a hole in the heap, moving it up or down as far as the contender needs. */
static void place(size_t hole, Contender contender)
{
    Contender *ready = policy.ready;
    for (; hole > 0 && ready[(hole - 1) / 2].priority < contender.priority; hole = (hole - 1) / 2)
        ready[hole] = ready[(hole - 1) / 2];
    for (size_t child; (child = 2 * hole + 1) < policy.count; hole = child) {
        child += child + 1 < policy.count && ready[child + 1].priority > ready[child].priority;
        if (ready[child].priority <= contender.priority)
            break;
        ready[hole] = ready[child];
    }
    ready[hole] = contender;
}

void policy_add(Goroutine *g)
{
    if (policy.count == policy.capacity)
        grow();
    place(policy.count++, (Contender){priority_of(g), g});
}

bool policy_has_ready(void)
{
    return policy.count > 0;
}

static Goroutine *take_at(size_t index)
{
    Goroutine *g = policy.ready[index].g;
    if (index < --policy.count)
        place(index, policy.ready[policy.count]);
    return g;
}

static Goroutine *take_any(void)
{
    return take_at(random_below(&policy.random, (uint32_t)policy.count));
}

Goroutine *policy_take(void)
{
    if (policy.count == 0)
        return NULL;
    return policy.uniform ? take_any() : take_at(0);
}

Goroutine *policy_step(Goroutine *running, bool reluctant)
{
    if (policy.count == 0)
        return running;
    policy.steps++;
    for (int i = 0; i < MOST_CHANGE_POINTS; i++) {
        if (policy.steps == policy.change_points[i])
            set_priority(running, -1 - i);
    }
    if (policy.steps % FAIRNESS_PERIOD == 0) {
        Goroutine *lucky = take_any();
        set_priority(lucky, ++policy.highest);
        set_priority(running, --policy.lowest);
        policy_add(running);
        return lucky;
    }
    if (reluctant)
        return running;
    policy_add(running);
    return policy_take();
}
