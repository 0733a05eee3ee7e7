/* A lookup runs in a goroutine of its own, under the caller's deadline but not in its scope. So the
 * caller can answer its client on time, while the lookup takes a little longer to cancel its query
 * and put its connection back. Only goroutines that hold a place block in a library, so the size of
 * the pools bounds the threads. */
#include "pool.h"

#include <stdio.h>
#include <string.h>

typedef struct Outcome {
    int error;
    Lookup lookup;
} Outcome;

typedef struct Job {
    Pool *pool;
    long id;
    int64_t deadline;
    goro_chan *outcomes; /* a reference of its own, with room for one */
} Job;

int lookup_answer(Lookup *lookup, const char *text, size_t size)
{
    if (size > ANSWER_SIZE_MAX || memchr(text, '\0', size))
        return lookup_fail(lookup, -EIO, "the answer is too long, or is not text");
    memcpy(lookup->text, text, size);
    lookup->text[size] = '\0';
    return 0;
}

int lookup_fail(Lookup *lookup, int error, const char *message)
{
    snprintf(lookup->text, sizeof lookup->text, "%.*s", (int)strcspn(message, "\n"), message);
    return error;
}

/* Returns NULL if none is idle. */
static BackendConnection *borrow(Pool *pool)
{
    goro_mutex_lock(&pool->mutex);
    pool->in_use++;
    BackendConnection *connection = pool->idle_count ? pool->idle[--pool->idle_count] : NULL;
    goro_mutex_unlock(&pool->mutex);
    return connection;
}

/* Nothing here can be cancelled, so a place is never lost. */
static void give_back(Pool *pool, BackendConnection *connection)
{
    goro_mutex_lock(&pool->mutex);
    pool->in_use--;
    if (connection)
        pool->idle[pool->idle_count++] = connection;
    goro_mutex_unlock(&pool->mutex);
    goro_sem_release(&pool->places, 1);
}

/* Connects if *connection is NULL, and leaves it so if it breaks. */
static int ask_once(const Pool *pool, BackendConnection **connection, Lookup *lookup)
{
    const Backend *backend = pool->backend;
    goro_interruptible_begin();
    if (!*connection)
        *connection = backend->connect(pool->address, lookup);
    int error = *connection ? backend->ask(*connection, lookup) : -EIO;
    if (error == -ECONNRESET) {
        backend->disconnect(*connection);
        *connection = NULL;
    }
    goro_interruptible_end();
    return error;
}

static void run_job(void *arg)
{
    const Job *job = arg;
    Pool *pool = job->pool;
    Outcome outcome = {.lookup.id = job->id};
    BackendConnection *connection = borrow(pool);
    bool was_idle = connection != NULL;

    goro_scope scope;
    goro_scope_begin(&scope, job->deadline - goro_now());
    outcome.error = goro_cancelled();
    if (outcome.error == 0)
        outcome.error = ask_once(pool, &connection, &outcome.lookup);
    /* The back end may have restarted while the connection was idle. Lookups change nothing. */
    if (outcome.error == -ECONNRESET && was_idle && !goro_cancelled())
        outcome.error = ask_once(pool, &connection, &outcome.lookup);
    if (goro_cancelled()) /* a late answer is no answer */
        outcome.error = goro_cancelled();
    goro_scope_end(&scope);

    give_back(pool, connection);
    goro_chan_send(job->outcomes, &outcome);
    goro_chan_unref(job->outcomes);
}

static int start_job(Pool *pool, long id, goro_chan *outcomes)
{
    int error = goro_sem_acquire(&pool->places, 1);
    if (error)
        return error;
    Job job = {pool, id, goro_now() + goro_time_left(), goro_chan_ref(outcomes)};
    error = goro_spawn(run_job, &job,
                       &(goro_attr){.arg_size = sizeof job, .name = pool->backend->name});
    if (error) {
        goro_chan_unref(outcomes);
        goro_sem_release(&pool->places, 1);
    }
    return error;
}

int pool_ask(Pool *pool, Lookup *lookup)
{
    goro_chan *outcomes = goro_chan_new(sizeof(Outcome), 1);
    Outcome outcome;
    int error = outcomes ? start_job(pool, lookup->id, outcomes) : -ENOMEM;
    if (error == 0 && (error = goro_chan_recv(outcomes, &outcome)) == 0) {
        *lookup = outcome.lookup;
        error = outcome.error;
    }
    goro_chan_unref(outcomes);
    return error;
}

void pool_count(Pool *pool, int *in_use, int *idle)
{
    goro_mutex_lock(&pool->mutex);
    *in_use = pool->in_use;
    *idle = pool->idle_count;
    goro_mutex_unlock(&pool->mutex);
}

void pool_drain(Pool *pool)
{
    goro_sem_acquire(&pool->places, pool->places.size);
    while (pool->idle_count > 0)
        pool->backend->disconnect(pool->idle[--pool->idle_count]);
}
