/* A user's name, from PostgreSQL's table users(id, name).
 *
 * Interrupting PQexecParams would cost the connection, and leave the query running at the server.
 * So at the deadline a hook asks the server to cancel the query, which then fails in good order.
 * Only if the server does not react is the call interrupted. */
#include "pool.h"

#include <libpq-fe.h>
#include <stdio.h>

#define CANCEL_TIMEOUT GORO_SEC
#define CANCEL_PERIOD (100 * GORO_MS)

typedef struct Cancellation {
    PGcancel *key;
    goro_chan *query_ended; /* closed then */
} Cancellation;

static BackendConnection *connect_postgres(const char *address, Lookup *lookup)
{
    PGconn *connection = PQconnectdb(address);
    if (PQstatus(connection) == CONNECTION_OK)
        return (BackendConnection *)connection;
    lookup_fail(lookup, -EIO, PQerrorMessage(connection));
    PQfinish(connection);
    return NULL;
}

/* Repeated, because the server ignores a request that overtakes the query. */
static void cancel_query(void *arg)
{
    const Cancellation *cancellation = arg;
    goro_case ended = GORO_RECV(cancellation->query_ended, NULL);
    goro_scope scope;
    goro_scope_begin(&scope, CANCEL_TIMEOUT);
    do {
        char message[256];
        goro_interruptible_begin();
        (void)PQcancel(cancellation->key, message, sizeof message);
        goro_interruptible_end();
    } while (goro_select(&ended, 1, CANCEL_PERIOD) == -EAGAIN);
    goro_scope_end(&scope);
}

/* Sets *interrupted if the server was still not done, and its answer may yet come. */
static PGresult *run_query(PGconn *connection, long id, bool *interrupted)
{
    char number[24];
    snprintf(number, sizeof number, "%ld", id);
    goro_scope scope;
    goro_scope_begin_shielded(&scope, goro_time_left() + CANCEL_TIMEOUT);
    PGresult *result = PQexecParams(connection, "SELECT name FROM users WHERE id = $1::bigint", 1,
                                    NULL, (const char *[]){number}, NULL, NULL, 0);
    *interrupted = goro_scope_end(&scope) != 0;
    return result;
}

static int read_name(PGconn *connection, const PGresult *result, Lookup *lookup)
{
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        return lookup_fail(lookup, PQstatus(connection) == CONNECTION_OK ? -EIO : -ECONNRESET,
                           PQerrorMessage(connection));
    if (PQntuples(result) == 0)
        return -ENOENT;
    return lookup_answer(lookup, PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0));
}

static int ask_postgres(BackendConnection *handle, Lookup *lookup)
{
    PGconn *connection = (PGconn *)handle;
    Cancellation cancellation = {PQgetCancel(connection), goro_chan_new(0, 0)};
    goro_cancel_hook hook;
    int error;
    if (cancellation.key && cancellation.query_ended &&
        goro_on_cancel(&hook, cancel_query, &cancellation) == 0) {
        bool interrupted;
        PGresult *result = run_query(connection, lookup->id, &interrupted);
        goro_chan_close(cancellation.query_ended);
        goro_on_cancel_stop(&hook); /* no request of ours can now hit the next query */
        error = interrupted ? -ECONNRESET : read_name(connection, result, lookup);
        PQclear(result);
    } else {
        error = lookup_fail(lookup, -EIO, "out of memory");
    }
    goro_chan_unref(cancellation.query_ended);
    PQfreeCancel(cancellation.key);
    return error;
}

static void disconnect_postgres(BackendConnection *connection)
{
    PQfinish((PGconn *)connection);
}

const Backend postgres_backend = {"postgres", connect_postgres, ask_postgres, disconnect_postgres};
