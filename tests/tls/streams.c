/* Reading, writing and closing, with several goroutines and under scopes. */
#include "support.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* More than the sockets of a pair hold. */
#define FLOOD_SIZE ((size_t)1 << 20)

static unsigned char flood[FLOOD_SIZE];

__attribute__((constructor)) static void fill_flood(void)
{
    for (size_t i = 0; i < FLOOD_SIZE; i++)
        flood[i] = (unsigned char)(i % 251);
}

static int write_flood(void *tls)
{
    CHECK_EQ(goro_tls_write(tls, flood, FLOOD_SIZE), FLOOD_SIZE);
    return 0;
}

static void read_flood_from(goro_tls *tls, size_t at)
{
    unsigned char bytes[5000];
    while (at < FLOOD_SIZE) {
        size_t left = FLOOD_SIZE - at;
        ssize_t count = goro_tls_read(tls, bytes, left < sizeof bytes ? left : sizeof bytes);
        CHECK_OP(count, >, 0);
        CHECK_EQ(memcmp(bytes, flood + at, (size_t)count), 0);
        at += (size_t)count;
    }
}

static int read_flood(void *tls)
{
    read_flood_from(tls, 0);
    return 0;
}

/* All four start the handshake too. */
TEST(both_ends_read_and_write_at_once)
{
    for (int version = TLS1_2_VERSION; version <= TLS1_3_VERSION; version++) {
        Pair pair = open_pair(usual_contexts(), "localhost");
        SSL_set_max_proto_version(goro_tls_ssl(pair.client), version);
        goro_scope scope;
        goro_scope_begin(&scope, GORO_FOREVER);
        goro_scope_go(&scope, write_flood, pair.client);
        goro_scope_go(&scope, read_flood, pair.client);
        goro_scope_go(&scope, read_flood, pair.server);
        write_flood(pair.server);
        CHECK_EQ(goro_scope_end(&scope), 0);
        CHECK_EQ(SSL_version(goro_tls_ssl(pair.server)), version);
        close_pair(pair);
    }
}

TEST(concurrent_writes_do_not_interleave)
{
    Pair pair = connect_pair();
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    for (int i = 0; i < 3; i++)
        goro_scope_go(&scope, write_flood, pair.client);
    for (int i = 0; i < 3; i++)
        read_flood(pair.server);
    CHECK_EQ(goro_scope_end(&scope), 0);
    close_pair(pair);
}

static void await_input(goro_tls *tls)
{
    CHECK_OP(goro_wait_fd(goro_tls_fd(tls), POLLIN), >, 0);
}

TEST(a_stalled_writer_does_not_hold_up_the_reader)
{
    Pair pair = connect_pair();
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_scope_go(&scope, write_flood, pair.client);
    await_input(pair.server);
    /* This asks the client to answer with a new key of its own. */
    CHECK(SSL_key_update(goro_tls_ssl(pair.server), SSL_KEY_UPDATE_REQUESTED));
    send_text(pair.server, "hello");
    expect_text(pair.client, "hello");
    read_flood(pair.server);
    CHECK_EQ(goro_scope_end(&scope), 0);
    close_pair(pair);
}

/* Passes the client's record on in two halves, with a read that times out between them. */
TEST(a_read_cut_short_in_a_record_loses_nothing)
{
    Pair pair = connect_pair();
    send_text(pair.client, "a whole record");
    char record[256];
    ssize_t size = goro_read(goro_tls_fd(pair.server), record, sizeof record);
    CHECK_OP(size, >, 20);
    CHECK_EQ(goro_write(goro_tls_fd(pair.client), record, 10), 10);
    await_input(pair.server);

    goro_scope scope;
    goro_scope_begin(&scope, 10 * GORO_MS);
    char byte;
    CHECK_EQ(goro_tls_read(pair.server, &byte, 1), -ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);

    CHECK_EQ(goro_write(goro_tls_fd(pair.client), record + 10, (size_t)size - 10), size - 10);
    expect_text(pair.server, "a whole ");
    CHECK(goro_tls_pending(pair.server));
    expect_text(pair.server, "record");
    CHECK(!goro_tls_pending(pair.server));
    close_pair(pair);
}

TEST_ONCE(a_handshake_cut_short_goes_on)
{
    Pair pair = open_pair(usual_contexts(), "localhost");
    goro_scope scope;
    goro_scope_begin(&scope, 10 * GORO_MS);
    CHECK_EQ(goro_tls_write(pair.client, "x", 1), -ETIMEDOUT);
    CHECK_EQ(goro_tls_handshake(pair.client), -ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
    CHECK_EQ(shake_hands(pair), 0);
    send_text(pair.client, "later");
    expect_text(pair.server, "later");
    close_pair(pair);
}

static int write_until_cancelled(void *tls)
{
    CHECK_OP(goro_tls_write(tls, flood, FLOOD_SIZE), <, FLOOD_SIZE);
    CHECK_EQ(goro_tls_write(tls, flood, 1), -ECANCELED);
    return 0;
}

TEST(a_write_cut_short_never_looks_complete)
{
    Pair pair = connect_pair();
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_scope_go(&scope, write_until_cancelled, pair.server);
    CHECK_EQ(goro_tls_read(pair.client, &(char){0}, 1), 1);
    goro_scope_cancel(&scope);
    CHECK_EQ(goro_scope_end(&scope), 0);

    CHECK_EQ(goro_tls_write(pair.server, "x", 1), -EPIPE);
    CHECK_CONTAINS(goro_tls_error(), "cut short");
    send_text(pair.client, "still heard");
    expect_text(pair.server, "still heard");
    CHECK_EQ(goro_tls_close(pair.server), -EPIPE);

    char bytes[4096];
    ssize_t count;
    while ((count = goro_tls_read(pair.client, bytes, sizeof bytes)) > 0)
        continue;
    CHECK_EQ(count, -ECONNRESET);
    (void)goro_tls_close(pair.client);
}

TEST_ONCE(shutdown_ends_one_direction)
{
    Pair pair = connect_pair();
    char byte;
    CHECK_EQ(goro_tls_shutdown(pair.client), 0);
    CHECK_EQ(goro_tls_shutdown(pair.client), 0);
    CHECK_EQ(goro_tls_write(pair.client, "x", 1), -EPIPE);
    CHECK_EQ(goro_tls_read(pair.server, &byte, 1), 0);
    CHECK_EQ(goro_tls_read(pair.server, &byte, 1), 0);
    send_text(pair.server, "answer");
    expect_text(pair.client, "answer");

    goro_scope scope;
    goro_scope_begin(&scope, 0);
    CHECK_EQ(goro_tls_close(pair.server), 0);
    CHECK_EQ(goro_scope_end(&scope), 0);
    CHECK_EQ(goro_tls_read(pair.client, &byte, 1), 0);
    CHECK_EQ(goro_tls_close(pair.client), 0);
}

static int upload_and_close(void *tls)
{
    write_flood(tls);
    return goro_tls_close(tls);
}

TEST(a_client_that_only_writes_loses_nothing_at_close)
{
    Pair pair = open_pair(usual_contexts(), "localhost");
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_scope_go(&scope, upload_and_close, pair.client);
    read_flood(pair.server);
    CHECK_EQ(goro_tls_read(pair.server, &(char){0}, 1), 0);
    CHECK_EQ(goro_scope_end(&scope), 0);
    (void)goro_tls_close(pair.server);
}

TEST_ONCE(a_peer_that_has_gone_raises_no_sigpipe)
{
    Pair pair = connect_pair();
    CHECK_EQ(goro_tls_close(pair.server), 0);
    ssize_t result;
    while ((result = goro_tls_write(pair.client, "x", 1)) == 1)
        continue;
    CHECK(result == -EPIPE || result == -ECONNRESET);
    (void)goro_tls_close(pair.client);
}

static int read_until_closed(void *tls)
{
    CHECK_EQ(goro_tls_read(tls, &(char){0}, 1), -EBADF);
    return 0;
}

static int write_until_closed(void *tls)
{
    CHECK_OP(goro_tls_write(tls, flood, FLOOD_SIZE), <, FLOOD_SIZE);
    return 0;
}

static size_t waiting_goroutines(void)
{
    goro_stats stats;
    goro_read_stats(&stats, sizeof stats);
    return stats.waiting;
}

/* The server's reader is held up sending its tickets when the writer adds its first records. The
 * client then reads no more until it has written all. */
TEST(a_reader_never_takes_over_the_writers_sending)
{
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    CHECK_EQ(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)), 0);
    Pair pair;
    CHECK_EQ(goro_tls_client(ends[0], "localhost", usual_contexts().client, &pair.client), 0);
    CHECK_EQ(goro_tls_server(ends[1], usual_contexts().server, &pair.server), 0);
    CHECK(SSL_set_num_tickets(goro_tls_ssl(pair.server), 100));

    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_scope_go(&scope, read_flood, pair.server);
    CHECK_EQ(goro_tls_handshake(pair.client), 0);
    await_input(pair.client);
    goro_scope_go(&scope, write_flood, pair.server);
    AWAIT(waiting_goroutines() == 2);
    CHECK_EQ(goro_tls_read(pair.client, &(char){0}, 1), 1);
    write_flood(pair.client);
    read_flood_from(pair.client, 1);
    CHECK_EQ(goro_scope_end(&scope), 0);
    close_pair(pair);
}

TEST(close_wakes_the_calls_that_wait)
{
    Pair pair = connect_pair();
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    int (*calls[])(void *) = {read_until_closed, read_until_closed, write_until_closed};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        goro_scope_go(&scope, calls[i], pair.server);
        AWAIT(waiting_goroutines() == i + 1);
    }
    CHECK_EQ(goro_tls_close(pair.server), -EBADF);
    CHECK_EQ(goro_scope_end(&scope), 0);
    (void)goro_tls_close(pair.client);
}

static int await_word(void *tls)
{
    expect_text(tls, "word");
    return 0;
}

static int hold_idle_connections(UNUSED void *arg)
{
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    size_t count = (size_t)test_scaled(5000);
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < count + 100)
        test_skip("too few descriptors");

    /* Both ends of a pair count. Resuming a TLS 1.2 session spares the cost of its keys. */
    goro_tls **ends = calloc(count, sizeof(goro_tls *));
    SSL_CTX_set_max_proto_version(usual_contexts().client, TLS1_2_VERSION);
    for (size_t i = 0; i < count; i += 2) {
        Pair pair = open_pair(usual_contexts(), "localhost");
        if (i > 0)
            SSL_set_session(goro_tls_ssl(pair.client), SSL_get_session(goro_tls_ssl(ends[i - 2])));
        CHECK_EQ(shake_hands(pair), 0);
        ends[i] = pair.client;
        ends[i + 1] = pair.server;
    }
    int threads = thread_count();
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    for (size_t i = 0; i < count; i++)
        CHECK_EQ(goro_scope_go(&scope, await_word, ends[i]), 0);
    AWAIT(waiting_goroutines() == count);
    CHECK_OP(thread_count(), <, threads + 25);

    for (size_t i = 0; i < count; i++)
        send_text(ends[i], "word");
    CHECK_EQ(goro_scope_end(&scope), 0);
    for (size_t i = 0; i < count; i++)
        (void)goro_tls_close(ends[i]);
    free(ends);
    return 0;
}

TEST_ONCE(idle_connections_take_no_threads)
{
    IN_GOROUTINE(hold_idle_connections);
}
