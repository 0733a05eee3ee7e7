/* The handshake, reading and writing: each repeats one call of OpenSSL until it has its input. */
#include "connection.h"

#include <limits.h>
#include <openssl/err.h>

enum {
    WRITE_SIZE_MAX = 64 * 1024 /* encrypted at a time: four records */
};

typedef struct Operation {
    enum {
        HANDSHAKE,
        READ,
        WRITE,
        SHUTDOWN
    } kind;
    void *into;
    const void *from;
    size_t size;
    size_t count; /* the result */
} Operation;

static int call_openssl(SSL *ssl, Operation *operation)
{
    switch (operation->kind) {
    case READ:
        return SSL_read_ex(ssl, operation->into, operation->size, &operation->count);
    case WRITE:
        return SSL_write_ex(ssl, operation->from, operation->size, &operation->count);
    case SHUTDOWN:
        /* A second call would wait for the peer's closing message. */
        return (SSL_get_shutdown(ssl) & SSL_SENT_SHUTDOWN) || SSL_shutdown(ssl) >= 0;
    default:
        return SSL_do_handshake(ssl);
    }
}

/* Returns 0, -EAGAIN if OpenSSL needs input, or the connection's failure. */
static int attempt(goro_tls *tls, Operation *operation)
{
    if (tls->closing)
        return -EBADF;
    if (tls->failure.error)
        return tls->failure.error;
    ERR_clear_error();
    int verdict = SSL_get_error(tls->ssl, call_openssl(tls->ssl, operation));
    if (verdict == SSL_ERROR_NONE || verdict == SSL_ERROR_WANT_READ ||
        (verdict == SSL_ERROR_ZERO_RETURN && operation->kind == READ)) {
        ERR_clear_error();
        return verdict == SSL_ERROR_WANT_READ ? -EAGAIN : 0;
    }
    tls->failure = goro_tls_diagnose(tls->ssl);
    (void)goro_tls_wire_try_flush(tls); /* the alert that tells the peer why */
    return tls->failure.error;
}

/* The output of the last attempt is left for the caller to flush. */
static int perform(goro_tls *tls, Operation *operation)
{
    bool is_writer = operation->kind == WRITE || operation->kind == SHUTDOWN;
    int error;
    while ((error = attempt(tls, operation)) == -EAGAIN) {
        /* Sending unlocks the mutex, so input may have come by its end: attempt again. If it fails
         * for good, the input may still hold the peer's reason. */
        if (goro_tls_wire_must_send(tls, is_writer))
            error = goro_tls_wire_send(tls) ? goro_cancelled() : 0;
        else
            error = goro_tls_wire_receive(tls);
        if (error)
            break;
    }
    return error;
}

/* end_call must follow, whatever the result. */
static int begin_call(goro_tls *tls)
{
    goro_mutex_lock(&tls->mutex);
    tls->calls++;
    return goro_cancelled();
}

static int end_call(goro_tls *tls, int error)
{
    Failure failure = {error, NULL};
    if (error && tls->closing)
        failure.error = -EBADF;
    else if (error == tls->failure.error)
        failure = tls->failure;
    else if (error == tls->send_failure.error)
        failure = tls->send_failure;
    if (--tls->calls == 0 && tls->closing)
        goro_cond_broadcast(&tls->changed);
    goro_mutex_unlock(&tls->mutex);
    return error ? goro_tls_report(failure) : 0;
}

static int shake_hands(goro_tls *tls)
{
    if (SSL_is_init_finished(tls->ssl) && !tls->failure.error)
        return 0;
    return perform(tls, &(Operation){.kind = HANDSHAKE});
}

int goro_tls_handshake(goro_tls *tls)
{
    int error = begin_call(tls);
    if (error == 0)
        error = shake_hands(tls);
    /* A peer that has written and gone cannot be sent to, but what it wrote can still be read. */
    while (error == 0 && goro_tls_wire_must_send(tls, false))
        error = goro_tls_wire_send(tls) ? goro_cancelled() : 0;
    return end_call(tls, error);
}

ssize_t goro_tls_read(goro_tls *tls, void *buf, size_t n)
{
    Operation read = {.kind = READ, .into = buf, .size = n};
    int error = begin_call(tls);
    if (n > SSIZE_MAX)
        error = -EINVAL;
    if (error == 0 && n > 0 && (error = perform(tls, &read)) == 0)
        (void)goro_tls_wire_try_flush(tls); /* a wait here could cost the caller its data */
    error = end_call(tls, error);
    return error ? error : (ssize_t)read.count;
}

/* On 0, end_writing must follow. */
static int begin_writing(goro_tls *tls)
{
    int error = shake_hands(tls);
    while (error == 0 && tls->writing)
        error = goro_tls_wire_wait(tls);
    if (error == 0 && (error = tls->send_failure.error) == 0)
        tls->writing = true;
    return error;
}

static void end_writing(goro_tls *tls)
{
    tls->writing = false;
    goro_cond_broadcast(&tls->changed);
}

static int write_all(goro_tls *tls, const char *bytes, size_t size, size_t *done)
{
    if (SSL_get_shutdown(tls->ssl) & SSL_SENT_SHUTDOWN)
        return -EPIPE;
    while (*done < size) {
        size_t left = size - *done;
        Operation write = {.kind = WRITE,
                           .from = bytes + *done,
                           .size = left < WRITE_SIZE_MAX ? left : WRITE_SIZE_MAX};
        int error = perform(tls, &write);
        if (error || (error = goro_tls_wire_flush(tls))) {
            /* These bytes cannot be taken back, and the caller is told that they were not sent. */
            goro_tls_wire_break(tls, (Failure){-EPIPE, "an earlier write was cut short"});
            return error;
        }
        *done += write.count;
    }
    return 0;
}

ssize_t goro_tls_write(goro_tls *tls, const void *buf, size_t n)
{
    size_t done = 0;
    int error = begin_call(tls);
    if (n > SSIZE_MAX)
        error = -EINVAL;
    if (error == 0 && (error = begin_writing(tls)) == 0) {
        error = write_all(tls, buf, n, &done);
        end_writing(tls);
    }
    error = end_call(tls, error);
    return done > 0 ? (ssize_t)done : error;
}

int goro_tls_shutdown(goro_tls *tls)
{
    int error = begin_call(tls);
    if (error == 0 && (error = begin_writing(tls)) == 0) {
        error = perform(tls, &(Operation){.kind = SHUTDOWN});
        if (error == 0)
            error = goro_tls_wire_flush(tls);
        end_writing(tls);
    }
    return end_call(tls, error);
}

bool goro_tls_pending(goro_tls *tls)
{
    goro_mutex_lock(&tls->mutex);
    bool pending = tls->input.start < tls->input.end || SSL_has_pending(tls->ssl) ||
                   (SSL_get_shutdown(tls->ssl) & SSL_RECEIVED_SHUTDOWN);
    goro_mutex_unlock(&tls->mutex);
    return pending;
}
