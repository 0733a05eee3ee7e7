/* Whom a client accepts, and how failures are told. */
#include "support.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int try_host(Contexts contexts, const char *host)
{
    Pair pair = open_pair(contexts, host);
    int result = shake_hands(pair);
    CHECK_EQ(ERR_peek_error(), 0);
    if (result < 0) {
        char byte;
        CHECK_EQ(goro_tls_write(pair.client, "secret", 6), result);
        CHECK_EQ(goro_tls_read(pair.client, &byte, 1), result);
    }
    close_pair(pair);
    return result;
}

/* These contexts have OpenSSL's default mode, which verifies nothing. */
TEST_ONCE(the_host_must_match)
{
    Contexts contexts = new_contexts("DNS:a.test,DNS:*.b.test,DNS:x*.c.d.test,IP:::1", 3600);
    const char *right[] = {"a.test", "A.Test", "a.test.", "w.b.test", "::1", "::1%lo"};
    for (size_t i = 0; i < COUNT_OF(right); i++)
        CHECK_EQ(try_host(contexts, right[i]), 0);
    const char *wrong[] = {"b.test", "v.w.b.test", "xy.c.d.test", "a.test%x", "a.test.evil.test"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        CHECK_EQ(try_host(contexts, wrong[i]), -EKEYREJECTED);
        CHECK_CONTAINS(goro_tls_error(), "hostname mismatch");
    }
    CHECK_EQ(try_host(contexts, "127.0.0.1"), -EKEYREJECTED);
    CHECK_CONTAINS(goro_tls_error(), "IP address mismatch");
    free_contexts(contexts);
}

TEST_ONCE(the_certificate_must_be_current_and_trusted)
{
    Contexts expired = new_contexts("DNS:localhost", -3600);
    CHECK_EQ(try_host(expired, "localhost"), -EKEYEXPIRED);
    CHECK_CONTAINS(goro_tls_error(), "expired");
    SSL_CTX *server = usual_contexts().server;
    CHECK_EQ(try_host((Contexts){server, expired.client}, "localhost"), -EKEYREJECTED);
    CHECK_EQ(try_host((Contexts){server, NULL}, "localhost"), -EKEYREJECTED);
    CHECK_CONTAINS(goro_tls_error(), "self-signed");
    free_contexts(expired);
}

TEST_ONCE(verifying_can_be_turned_off_for_one_connection)
{
    Pair pair = open_pair(usual_contexts(), "other.test");
    SSL_set_verify(goro_tls_ssl(pair.client), SSL_VERIFY_NONE, NULL);
    CHECK_EQ(shake_hands(pair), 0);
    CHECK_CONTAINS(SSL_get_servername(goro_tls_ssl(pair.server), TLSEXT_NAMETYPE_host_name),
                   "other.test");
    close_pair(pair);
}

static int serve_handshakes(void *listener)
{
    for (goro_tls *tls; goro_tls_accept(*(int *)listener, usual_contexts().server, &tls) == 0;) {
        (void)goro_tls_handshake(tls);
        (void)goro_tls_close(tls);
    }
    return 0;
}

TEST_ONCE(dial_verifies_the_host_of_its_address)
{
    char address[GORO_ADDRESS_MAX];
    int listener = listen_on_loopback(address);
    SSL_CTX *client = usual_contexts().client;
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    CHECK_EQ(goro_scope_go(&scope, serve_handshakes, &listener), 0);

    const char *hosts[] = {"127.0.0.1", " localhost", "", "[::ffff:127.0.0.1]"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        char target[2 * GORO_ADDRESS_MAX];
        snprintf(target, sizeof target, "%s%s", hosts[i], strrchr(address, ':'));
        goro_tls *tls;
        int result = goro_tls_dial("tcp", target, client, &tls);
        /* The last reaches the same listener, by an address that is not in its certificate. */
        CHECK_EQ(result == 0, hosts[i][0] != '[');
        CHECK_EQ(tls != NULL, result == 0);
        (void)goro_tls_close(tls);
    }
    goro_scope_cancel(&scope);
    CHECK_EQ(goro_scope_end(&scope), 0);
    goro_close(listener);
}

TEST_ONCE(bad_arguments_are_refused_and_keep_the_socket)
{
    CHECK_EQ(strlen(goro_tls_error()), 0);
    int fds[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    goro_tls *tls;
    SSL_CTX *client = usual_contexts().client;
    char long_name[300] = {0};
    memset(long_name, 'a', sizeof long_name - 1);
    const char *hosts[] = {NULL, "", ".", ".test", long_name};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        CHECK_EQ(goro_tls_client(fds[0], hosts[i], client, &tls), -EINVAL);
    CHECK_EQ(goro_tls_server(fds[0], NULL, &tls), -EINVAL);
    CHECK_EQ(goro_tls_accept(fds[0], NULL, &tls), -EINVAL);
    CHECK_OP(fcntl(fds[0], F_GETFD), >=, 0);
    CHECK_EQ(goro_tls_client(-1, "localhost", client, &tls), -EBADF);
    CHECK_EQ(goro_tls_client(socket(AF_UNIX, SOCK_DGRAM, 0), "localhost", client, &tls),
             -EPROTOTYPE);
    CHECK_EQ(goro_tls_dial("unix", "@none", client, &tls), -EINVAL);
    CHECK_EQ(goro_tls_dial("tcp", "no port", client, &tls), -EINVAL);
    CHECK(tls == NULL);
    CHECK_EQ(goro_tls_close(NULL), 0);

    SSL_CTX *context;
    CHECK_EQ(goro_tls_client_context("/dev/null/roots.pem", &context), -ENOTDIR);
    CHECK_EQ(goro_tls_client_context("/dev/null", &context), -EINVAL);
    CHECK_EQ(goro_tls_server_context("/dev/null", NULL, &context), -EINVAL);
    CHECK(context == NULL);
    CHECK_EQ(ERR_peek_error(), 0);
}

static void speak_plain_http(void *arg)
{
    Pair *pair = arg;
    char byte;
    CHECK_EQ(goro_write(goro_tls_fd(pair->client), "GET / HTTP/1.1\r\n", 16), 16);
    CHECK_EQ(goro_tls_read(pair->server, &byte, 1), -EPROTO);
    CHECK_EQ(ERR_peek_error(), 0);
    goro_yield();
    CHECK_CONTAINS(goro_tls_error(), "http request");
}

/* As careless code would: SSL_get_error takes any queued error for the next call's own. */
static void leave_an_error(void)
{
    ERR_raise(ERR_LIB_SSL, SSL_R_BAD_PACKET);
}

static void answer_once(void *server)
{
    leave_an_error();
    expect_text(server, "ping");
    leave_an_error();
    send_text(server, "pong");
    CHECK_EQ(strlen(goro_tls_error()), 0);
}

static int mix_failures_with_successes(UNUSED void *arg)
{
    Pair good = connect_pair();
    for (int i = 0; i < 20; i++) {
        Pair bad = open_pair(usual_contexts(), "localhost");
        goro_wg group = {0};
        CHECK_EQ(goro_wg_go(&group, answer_once, good.server), 0);
        CHECK_EQ(goro_wg_go(&group, speak_plain_http, &bad), 0);
        leave_an_error();
        send_text(good.client, "ping");
        expect_text(good.client, "pong");
        CHECK_EQ(ERR_peek_error(), 0);
        goro_wg_wait(&group);
        close_pair(bad);
    }
    CHECK_EQ(strlen(goro_tls_error()), 0);
    close_pair(good);
    return 0;
}

TEST(errors_stay_with_their_goroutine)
{
    IN_GOROUTINE(mix_failures_with_successes);
}
