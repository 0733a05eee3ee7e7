/* SQLite calls back with the connection's recursive mutex held. */
#include "support.h"

#include <sqlite3.h>
#include <stdlib.h>

enum {
    PRODUCERS = 3,
    QUERIES = 5,
    ROWS = 50
};

static sqlite3 *database;
static goro_chan *rows;

static int send_row(UNUSED void *arg, UNUSED int count, char **values, UNUSED char **names)
{
    long value = strtol(values[0], NULL, 10);
    int thread = thread_id();
    CHECK_EQ(goro_chan_send(rows, &value), 0);
    CHECK_EQ(thread_id(), thread);
    return 0;
}

static void consume(UNUSED void *arg)
{
    long sum = 0;
    for (int i = 0; i < PRODUCERS * QUERIES * ROWS; i++) {
        long value;
        CHECK_EQ(goro_chan_recv(rows, &value), 0);
        sum += value;
    }
    CHECK_EQ(sum, PRODUCERS * QUERIES * ROWS * (ROWS + 1) / 2);
}

static void produce(UNUSED void *arg)
{
    static const char query[] = "with recursive c(x) as "
                                "(select 1 union all select x + 1 from c where x < 50) "
                                "select x from c";
    for (int i = 0; i < QUERIES; i++)
        CHECK_EQ(sqlite3_exec(database, query, send_row, NULL, NULL), SQLITE_OK);
}

TEST(a_row_callback_sends_on_a_channel)
{
    CHECK_EQ(sqlite3_open(":memory:", &database), SQLITE_OK);
    rows = goro_chan_new(sizeof(long), 0);
    goro_wg consumer = {0};
    CHECK_EQ(goro_wg_go(&consumer, consume, NULL), 0);
    run_goroutines(PRODUCERS, produce);
    goro_wg_wait(&consumer);
    goro_chan_unref(rows);
    CHECK_EQ(sqlite3_close(database), SQLITE_OK);
}
