/* Making connections, and telling OpenSSL whom a client expects. */
#include "connection.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    HOST_MAX = 255
};

/* Loading the system's roots takes tens of milliseconds, so it is done once. */
static int default_context(SSL_CTX **result)
{
    static goro_mutex mutex;
    static SSL_CTX *context; /* guarded by mutex */
    goro_mutex_lock(&mutex);
    int error = context ? 0 : goro_tls_client_context(NULL, &context);
    *result = context;
    goro_mutex_unlock(&mutex);
    return error;
}

static bool expect_host(SSL *ssl, const char *host)
{
    /* A certificate has neither an IPv6 address's zone nor a name's final dot. */
    char name[HOST_MAX + 1];
    size_t length = strcspn(host, strchr(host, ':') ? "%" : "");
    if (length > 0 && host[length - 1] == '.')
        length--;
    /* To OpenSSL, an empty name matches every host, and one with a leading dot any below it. */
    if (length == 0 || length > HOST_MAX || host[0] == '.')
        return false;
    memcpy(name, host, length);
    name[length] = '\0';

    SSL_set_verify(ssl, SSL_get_verify_mode(ssl) | SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, name))
        return true;
    SSL_set_hostflags(ssl, X509_VERIFY_PARAM_get_hostflags(checks) |
                               X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(checks, name, length) && SSL_set_tlsext_host_name(ssl, name);
}

static int check_socket(int fd)
{
    int type;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0)
        return -errno;
    return type == SOCK_STREAM ? 0 : -EPROTOTYPE;
}

/* A server has no host. */
static Failure set_up(goro_tls *tls, SSL_CTX *context, const char *host)
{
    BIO *bio = goro_tls_wire_open(tls); /* it may wait, so it comes before any error is queued */
    ERR_clear_error();
    if (!bio || !(tls->ssl = SSL_new(context))) {
        BIO_free(bio);
        return goro_tls_take_errors(-ENOMEM);
    }
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_mode(tls->ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_AUTO_RETRY);
    (host ? SSL_set_connect_state : SSL_set_accept_state)(tls->ssl);
    bool valid = !host || expect_host(tls->ssl, host);
    ERR_clear_error();
    return valid ? (Failure){0} : (Failure){-EINVAL, "not a host name"};
}

static int open_connection(int fd, SSL_CTX *context, const char *host, goro_tls **result)
{
    Failure failure = {check_socket(fd), NULL};
    if (failure.error)
        return goro_tls_report(failure);
    goro_tls *tls = calloc(1, sizeof *tls);
    if (!tls)
        return goro_tls_report((Failure){-ENOMEM, NULL});
    tls->fd = fd;
    failure = set_up(tls, context, host);
    if (failure.error) {
        SSL_free(tls->ssl);
        free(tls);
        return goro_tls_report(failure);
    }
    *result = tls;
    return 0;
}

int goro_tls_client(int fd, const char *host, SSL_CTX *context, goro_tls **tls)
{
    *tls = NULL;
    if (!host)
        return goro_tls_report((Failure){-EINVAL, "not a host name"});
    int error = context ? 0 : default_context(&context);
    return error ? error : open_connection(fd, context, host, tls);
}

static int check_server_context(const SSL_CTX *context)
{
    return context ? 0 : goro_tls_report((Failure){-EINVAL, "a server needs a context"});
}

int goro_tls_server(int fd, SSL_CTX *context, goro_tls **tls)
{
    *tls = NULL;
    int error = check_server_context(context);
    return error ? error : open_connection(fd, context, NULL, tls);
}

int goro_tls_accept(int listener, SSL_CTX *context, goro_tls **tls)
{
    *tls = NULL;
    int error = check_server_context(context);
    if (error)
        return error;
    int fd = goro_accept(listener);
    if (fd < 0)
        return goro_tls_report((Failure){fd, NULL});
    if ((error = open_connection(fd, context, NULL, tls)))
        goro_close(fd);
    return error;
}

/* The HOST of an address that goro_dial has taken, to be freed; or NULL. */
static char *host_of(const char *address)
{
    while (isspace((unsigned char)*address))
        address++;
    size_t length = (size_t)(strrchr(address, ':') - address);
    if (*address == '[')
        return strndup(address + 1, length - 2);
    return length > 0 ? strndup(address, length) : strdup("localhost");
}

int goro_tls_dial(const char *network, const char *address, SSL_CTX *context, goro_tls **tls)
{
    *tls = NULL;
    if (!network || strncmp(network, "tcp", 3) != 0)
        return goro_tls_report((Failure){-EINVAL, "the network is not tcp, tcp4 or tcp6"});
    int fd = goro_dial(network, address);
    if (fd < 0)
        return goro_tls_report((Failure){fd, fd == -ENXIO ? "no such host" : NULL});

    char *host = host_of(address);
    int error =
        host ? goro_tls_client(fd, host, context, tls) : goro_tls_report((Failure){-ENOMEM, NULL});
    free(host);
    if (error) {
        goro_close(fd);
    } else if ((error = goro_tls_handshake(*tls))) {
        Failure failure = {error, goro_tls_error()};
        goro_tls_close(*tls);
        *tls = NULL;
        goro_tls_report(failure);
    }
    return error;
}

int goro_tls_fd(const goro_tls *tls)
{
    return tls->fd;
}

SSL *goro_tls_ssl(const goro_tls *tls)
{
    return tls->ssl;
}
