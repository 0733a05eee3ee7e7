/* Ending a connection so that the peer gets all that was written, and knows that it is all. */
#include "connection.h"

#include <linux/sockios.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define CLOSE_TIMEOUT (5 * GORO_SEC)
#define QUIET_PERIOD (10 * GORO_MS)

static bool has_unacknowledged_output(int fd)
{
    int size;
    return ioctl(fd, SIOCOUTQ, &size) == 0 && size > 0;
}

/* A TLS 1.3 server sends session tickets after the handshake. If a client that only writes closes
 * without them, its kernel resets the connection and drops what it has yet to send. So wait until
 * the tickets have come, or nothing is left to drop. */
static void await_tickets(goro_tls *tls)
{
    if (SSL_is_server(tls->ssl) || SSL_version(tls->ssl) < TLS1_3_VERSION ||
        tls->heard_since_handshake)
        return;
    shutdown(tls->fd, SHUT_WR); /* the end of the stream is acknowledged sooner than data */
    bool heard = false;
    while (has_unacknowledged_output(tls->fd) && !goro_cancelled()) {
        goro_scope scope;
        goro_scope_begin(&scope, QUIET_PERIOD);
        ssize_t count = goro_read(tls->fd, tls->small_input, sizeof tls->small_input);
        goro_scope_end(&scope);
        if (count > 0)
            heard = true;
        else if (heard || count != -ETIMEDOUT)
            break;
    }
}

static int say_goodbye(goro_tls *tls)
{
    if (tls->failure.error || !SSL_is_init_finished(tls->ssl))
        return 0;
    if (tls->writing || tls->sending) /* what it wrote is not all that was meant */
        return -EBADF;
    if (!(SSL_get_shutdown(tls->ssl) & SSL_SENT_SHUTDOWN))
        (void)SSL_shutdown(tls->ssl);
    ERR_clear_error();

    goro_scope scope;
    goro_scope_begin(&scope, CLOSE_TIMEOUT);
    int error = goro_tls_wire_try_flush(tls) ? 0 : goro_tls_wire_flush(tls);
    if (error == 0 && tls->calls == 0)
        await_tickets(tls);
    goro_scope_end(&scope);
    return error;
}

/* Closing the socket would wake them too, but one might be about to use its number. */
static void dismiss_calls(goro_tls *tls)
{
    shutdown(tls->fd, SHUT_RDWR);
    goro_cond_broadcast(&tls->changed);
    goro_scope scope;
    goro_scope_begin_shielded(&scope, GORO_FOREVER);
    while (tls->calls > 0)
        goro_cond_wait(&tls->changed, &tls->mutex);
    goro_scope_end(&scope);
}

int goro_tls_close(goro_tls *tls)
{
    if (!tls)
        return 0;
    goro_mutex_lock(&tls->mutex);
    tls->closing = true;
    int error = say_goodbye(tls);
    if (tls->calls > 0)
        dismiss_calls(tls);
    goro_mutex_unlock(&tls->mutex);

    goro_close(tls->fd);
    SSL_free(tls->ssl);
    ERR_clear_error();
    goro_tls_wire_free(tls);
    free(tls);
    return error ? goro_tls_report((Failure){error, NULL}) : 0;
}
