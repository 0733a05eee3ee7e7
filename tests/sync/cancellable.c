/* Waits for locks, groups and semaphores that a scope ends, and objects freed just afterwards. */
#include "support.h"

#include <sys/mman.h>

typedef union Object {
    goro_mutex mutex;
    goro_rwmutex rwmutex;
    goro_wg group;
    goro_sem sem;
    goro_cond cond;
    goro_chan *chan;
} Object;

typedef struct Kind {
    void (*hold)(Object *);
    int (*wait)(Object *);
    void (*release)(Object *);
} Kind;

#define STEP(name, ...)                                                                            \
    static void name(Object *o)                                                                    \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }
#define WAIT(name, ...)                                                                            \
    static int name(Object *o)                                                                     \
    {                                                                                              \
        return __VA_ARGS__;                                                                        \
    }

STEP(lock, goro_mutex_lock(&o->mutex))
STEP(unlock, goro_mutex_unlock(&o->mutex))
STEP(write_lock, goro_rwmutex_lock(&o->rwmutex))
STEP(write_unlock, goro_rwmutex_unlock(&o->rwmutex))
STEP(read_lock, goro_rwmutex_rlock(&o->rwmutex))
STEP(read_unlock, goro_rwmutex_runlock(&o->rwmutex))
STEP(add, goro_wg_add(&o->group, 1))
STEP(done, goro_wg_done(&o->group))
STEP(borrow, goro_sem_resize(&o->sem, 1), CHECK(goro_sem_acquire(&o->sem, 1) == 0))
STEP(give_back, goro_sem_release(&o->sem, 1))
STEP(do_nothing, (void)o)
STEP(broadcast, goro_cond_broadcast(&o->cond))
STEP(signal_one, goro_cond_signal(&o->cond))
STEP(make_chan, o->chan = int_chan(0))
STEP(unref, goro_chan_unref(o->chan))
STEP(close_and_unref, goro_chan_close(o->chan), unref(o))
WAIT(await_mutex, goro_mutex_lock_cancellable(&o->mutex))
WAIT(await_writing, goro_rwmutex_lock_cancellable(&o->rwmutex))
WAIT(await_reading, goro_rwmutex_rlock_cancellable(&o->rwmutex))
WAIT(await_group, goro_wg_wait_cancellable(&o->group))
WAIT(await_unit, goro_sem_acquire(&o->sem, 1))
WAIT(await_value, goro_chan_recv(o->chan, NULL))
WAIT(await_room, goro_chan_send(o->chan, &(int){0}))

static int await_signal(Object *o)
{
    goro_mutex mutex = {0};
    goro_mutex_lock(&mutex);
    return goro_cond_wait(&o->cond, &mutex);
}

static const Kind kinds[] = {
    {lock, await_mutex, unlock},
    {write_lock, await_writing, write_unlock},
    {write_lock, await_reading, write_unlock},
    {read_lock, await_writing, read_unlock},
    {add, await_group, done},
    {borrow, await_unit, give_back},
};

typedef struct Attempt {
    const Kind *kind;
    Object *object;
    goro_scope scope;
    int result;
} Attempt;

static void attempt_in_scope(void *arg)
{
    Attempt *attempt = arg;
    goro_scope_begin(&attempt->scope, GORO_FOREVER);
    attempt->result = attempt->kind->wait(attempt->object);
    goro_scope_end(&attempt->scope);
}

TEST(a_wait_that_a_scope_ends_takes_nothing_and_leaves_no_trace)
{
    for (const Kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        Object object;
        memset(&object, 0, sizeof object);
        goro_scope scope;
        kind->hold(&object);
        goro_scope_begin(&scope, SHORT_TIME);
        CHECK_EQ(kind->wait(&object), -ETIMEDOUT);
        kind->release(&object);
        CHECK(kind->wait(&object) == -ETIMEDOUT && goro_scope_end(&scope) == -ETIMEDOUT);

        Attempt first = {.kind = kind, .object = &object}, second = first;
        kind->hold(&object);
        start_parked(attempt_in_scope, &first);
        start_parked(attempt_in_scope, &second);
        goro_scope_cancel(&first.scope);
        kind->release(&object);
        join_peers();
        CHECK(first.result == -ECANCELED && second.result == 0);
    }
}

static void read_once(void *object)
{
    read_lock(object);
    read_unlock(object);
}

TEST(a_writer_that_gives_up_admits_the_readers_behind_it)
{
    Object object = {.rwmutex = {{0}}};
    Attempt writer = {.kind = &(Kind){.wait = await_writing}, .object = &object};
    read_lock(&object);
    start_parked(attempt_in_scope, &writer);
    start_parked(read_once, &object);
    goro_scope_cancel(&writer.scope);
    join_peers();
    CHECK(writer.result == -ECANCELED && !goro_rwmutex_trylock(&object.rwmutex));
    read_unlock(&object);
    CHECK(goro_rwmutex_trylock(&object.rwmutex));
}

/* A later touch of the object faults. That of a channel needs AddressSanitizer. */
TEST(an_object_may_be_freed_before_its_cancelled_waiter_has_run)
{
    static const Kind freed[] = {
        {do_nothing, await_signal, broadcast},
        {do_nothing, await_signal, signal_one},
        {lock, await_mutex, unlock},
        {write_lock, await_reading, write_unlock},
        {add, await_group, done},
        {borrow, await_unit, give_back},
        {make_chan, await_value, close_and_unref},
        {make_chan, await_room, close_and_unref},
        {make_chan, await_value, unref},
    };
    for (const Kind *kind = freed; kind < freed + COUNT_OF(freed); kind++) {
        Object *object =
            mmap(NULL, sizeof *object, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(object != MAP_FAILED);
        Attempt attempt = {.kind = kind, .object = object};
        kind->hold(object);
        start_parked(attempt_in_scope, &attempt);
        goro_scope_cancel(&attempt.scope);
        kind->release(object);
        CHECK_EQ(mprotect(object, sizeof *object, PROT_NONE), 0);
        join_peers();
        CHECK(attempt.result == -ECANCELED && munmap(object, sizeof *object) == 0);
    }
}

typedef struct Contest {
    goro_mutex mutex;
    goro_rwmutex rwmutex;
    goro_sem sem;
    int rounds;
    long under_mutex, under_rwmutex;
    atomic_long locks, writes, units;
} Contest;

static void contend_once(Contest *contest, uint64_t *random)
{
    if (goro_mutex_lock_cancellable(&contest->mutex) == 0) {
        long seen = contest->under_mutex;
        goro_sleep(draw(random, 8) == 0);
        contest->under_mutex = seen + 1;
        contest->locks++;
        goro_mutex_unlock(&contest->mutex);
    }
    if (draw(random, 8) == 0 && goro_rwmutex_lock_cancellable(&contest->rwmutex) == 0) {
        contest->under_rwmutex++;
        goro_yield();
        contest->writes++;
        goro_rwmutex_unlock(&contest->rwmutex);
    }
    for (int i = 0; i < 20 && goro_rwmutex_rlock_cancellable(&contest->rwmutex) == 0; i++) {
        goro_sleep(draw(random, 64) == 0);
        CHECK_EQ(contest->under_rwmutex, contest->writes);
        goro_rwmutex_runlock(&contest->rwmutex);
    }
    size_t weight = 1 + draw(random, 4);
    if (goro_sem_acquire(&contest->sem, weight) == 0) {
        CHECK_OP(atomic_fetch_add(&contest->units, (long)weight) + (long)weight, <=, 4);
        goro_yield();
        contest->units -= (long)weight;
        goro_sem_release(&contest->sem, weight);
    }
}

static void contend(void *arg)
{
    Contest *contest = arg;
    uint64_t random = goro_id() + (uint64_t)thread_id();
    for (int round = 0; round < contest->rounds; round++) {
        goro_scope scope;
        goro_scope_begin(&scope, round % 8 ? draw(&random, 100000) : GORO_FOREVER);
        contend_once(contest, &random);
        goro_scope_end(&scope);
    }
}

TEST(deadlines_that_race_unlocks_lose_neither_exclusion_nor_a_wake_up)
{
    Contest contest = {.sem = GORO_SEM_INIT(4), .rounds = 1 + rounds(400)};
    start_peers(6, contend, &contest);
    join_peers();
    CHECK(contest.locks > 0 && contest.under_mutex == contest.locks);
    CHECK(goro_mutex_trylock(&contest.mutex) && goro_rwmutex_trylock(&contest.rwmutex));
    CHECK(goro_sem_try_acquire(&contest.sem, 4));
}
