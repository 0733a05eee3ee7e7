/* An echo server over TLS, until SIGTERM or SIGINT. To try it:
 *
 *     openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem
 *     tls_echo cert.pem key.pem &
 *     openssl s_client -connect 127.0.0.1:8443 -CAfile cert.pem
 */
#include <goro.h>
#include <goro/tls.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define HANDSHAKE_TIMEOUT (30 * GORO_SEC)
#define ECHO_TIMEOUT (300 * GORO_SEC)

typedef struct Server {
    SSL_CTX *context;
    int listener;
    goro_scope scope; /* its children accept, and serve the sessions */
} Server;

static int echo(void *tls)
{
    goro_scope scope;
    goro_scope_begin(&scope, HANDSHAKE_TIMEOUT);
    bool open = goro_tls_handshake(tls) == 0;
    goro_scope_end(&scope);
    if (!open)
        fprintf(stderr, "tls_echo: handshake: %s\n", goro_tls_error());

    while (open) {
        char bytes[4096];
        goro_scope_begin(&scope, ECHO_TIMEOUT);
        ssize_t count = goro_tls_read(tls, bytes, sizeof bytes);
        open = count > 0 && goro_tls_write(tls, bytes, (size_t)count) == count;
        goro_scope_end(&scope);
    }
    goro_tls_close(tls);
    return 0;
}

static int accept_session(Server *server)
{
    goro_tls *tls;
    int error = goro_tls_accept(server->listener, server->context, &tls);
    if (error == 0 && (error = goro_scope_go(&server->scope, echo, tls)))
        goro_tls_close(tls);
    return error;
}

static int accept_sessions(void *arg)
{
    for (;;) {
        int error = accept_session(arg);
        if (goro_cancelled())
            return 0;
        if (error) {
            fprintf(stderr, "tls_echo: accept: %s\n", strerror(-error));
            goro_sleep(100 * GORO_MS);
        }
    }
}

static int serve_until_signal(Server *server, goro_chan *signals)
{
    char address[GORO_ADDRESS_MAX];
    int error = goro_local_address(server->listener, address, sizeof address);
    if (error < 0 || (error = goro_signal_notify(signals, SIGTERM)) < 0 ||
        (error = goro_signal_notify(signals, SIGINT)) < 0)
        return error;

    goro_scope_begin(&server->scope, GORO_FOREVER);
    error = goro_scope_go(&server->scope, accept_sessions, server);
    if (error == 0) {
        printf("listening on %s\n", address);
        fflush(stdout);
        goro_chan_recv(signals, NULL);
    }
    goro_signal_stop(signals);
    goro_scope_cancel(&server->scope);
    goro_scope_end(&server->scope);
    return error;
}

static int serve(SSL_CTX *context, const char *address)
{
    Server server = {.context = context, .listener = goro_listen("tcp", address)};
    if (server.listener < 0)
        return server.listener;
    goro_chan *signals = goro_chan_new(sizeof(int), 1);
    int error = signals ? serve_until_signal(&server, signals) : -ENOMEM;
    goro_chan_unref(signals);
    goro_close(server.listener);
    return error;
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4) {
        fputs("usage: tls_echo CERTIFICATE KEY [ADDRESS]\n", stderr);
        return 2;
    }
    SSL_CTX *context;
    if (goro_tls_server_context(argv[1], argv[2], &context) < 0) {
        fprintf(stderr, "tls_echo: cannot use %s with %s: %s\n", argv[1], argv[2],
                goro_tls_error());
        return 1;
    }

    const char *address = argc == 4 ? argv[3] : "127.0.0.1:8443";
    int error = serve(context, address);
    if (error)
        fprintf(stderr, "tls_echo: cannot serve on %s: %s\n", address, strerror(-error));
    SSL_CTX_free(context);
    return error ? 1 : 0;
}
