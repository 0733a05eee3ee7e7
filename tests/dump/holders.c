/* A dump says who holds the lock that a goroutine waits for. */
#include "support.h"

static goro_mutex mutex;
static goro_rwmutex rwmutex;
static _Atomic uint64_t holder;

static void lock_and_return(void *arg UNUSED)
{
    goro_mutex_lock(&mutex);
    holder = goro_id();
}

static void lock_and_wait(void *channel)
{
    goro_rwmutex_lock(&rwmutex);
    lock_and_return(NULL);
    receive(channel);
}

static void read_lock(void *arg UNUSED)
{
    goro_rwmutex_rlock(&rwmutex);
}

static void write_lock(void *arg UNUSED)
{
    goro_rwmutex_lock(&rwmutex);
}

/* The heading of the goroutine with that name, once it is parked on a lock. */
static const char *heading_of(const char *name, const char *reason)
{
    const char *heading = formatted("\"%s\" [%s", name, reason);
    const char *start = strstr(dump_with(heading), heading);
    return formatted("%.*s", (int)strcspn(start, "\n"), start);
}

TEST(the_holder_is_named)
{
    spawn_named("holder", lock_and_wait, goro_chan_new(0, 0));
    AWAIT(holder);
    spawn_named("locker", lock_and_return, NULL);
    spawn_named("reader", read_lock, NULL);
    spawn_named("writer", write_lock, NULL);
    static const char *const waiters[][2] = {
        {"locker", "mutex"}, {"reader", "rwmutex"}, {"writer", "rwmutex"}};
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        const char *heading = heading_of(waiters[i][0], waiters[i][1]);
        CHECK_CONTAINS(heading, formatted(" held by goroutine %d, ", (int)holder));
    }
}

TEST(a_holder_that_returned_is_called_ended)
{
    spawn_named("holder", lock_and_return, NULL);
    AWAIT(holder && goro_count() == 0);
    spawn_named("locker", lock_and_return, NULL);
    const char *heading = heading_of("locker", "mutex");
    CHECK_CONTAINS(heading, formatted(" held by ended goroutine %d, ", (int)holder));
}

TEST(plain_threads_and_readers_are_not_named)
{
    goro_mutex_lock(&mutex);
    goro_rwmutex_rlock(&rwmutex);
    spawn_named("locker", lock_and_return, NULL);
    spawn_named("writer", write_lock, NULL);
    CHECK(!strstr(heading_of("locker", "mutex"), "held by"));
    CHECK(!strstr(heading_of("writer", "rwmutex"), "held by"));
}
