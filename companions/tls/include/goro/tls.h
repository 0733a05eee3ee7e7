/* TLS connections, on OpenSSL. This is the companion goro-tls.
 *
 * Every wait parks only its goroutine, and inside a cancelled or expired scope returns what
 * goro_cancelled does. One goroutine may read while another writes. Nothing raises SIGPIPE, and
 * every call leaves OpenSSL's error queue empty. OpenSSL is told not to clean up at exit, since
 * goroutines may still be using it then.
 *
 * Besides the socket's errors, a call may give -EKEYEXPIRED for a certificate that has expired,
 * -EKEYREJECTED for one that is not trusted or is for another host, -ECONNRESET if the stream ends
 * without TLS's closing message, and -EPROTO for anything else that TLS finds wrong. Those are
 * final: every later call but goro_tls_close gives the same. */
#ifndef GORO_TLS_H
#define GORO_TLS_H

#include <goro/net.h>

#include <openssl/ssl.h>

/* A connection. */
typedef struct goro_tls goro_tls;

/* Make a context for TLS 1.2 and later, to be freed with SSL_CTX_free; connections keep their own
 * reference. A client's trusts the certificates in the file `roots`, or if that is NULL the
 * system's. A server's has a chain of certificates, its own first, and their key, which must not be
 * encrypted. Files are PEM. They return 0, why a file cannot be opened, or -EINVAL if it cannot be
 * used. A context made in any other way works too. */
GORO_API int goro_tls_client_context(const char *roots, SSL_CTX **context);
GORO_API int goro_tls_server_context(const char *chain, const char *key, SSL_CTX **context);

/* Connects as goro_dial does, over "tcp", "tcp4" or "tcp6", and completes the handshake. The
 * server's certificate must be trusted by the context and be for the address's host, whatever
 * verification mode the context has. A NULL context trusts the system's roots. Returns 0, or a
 * negative errno value and sets *tls to NULL. */
GORO_API int goro_tls_dial(const char *network, const char *address, SSL_CTX *context,
                           goro_tls **tls);

/* Waits for a connection as goro_accept does. The handshake is left to the first read or write, so
 * a slow client holds up only the goroutine that serves it. Returns 0, or a negative errno value
 * and sets *tls to NULL. */
GORO_API int goro_tls_accept(int listener, SSL_CTX *context, goro_tls **tls);

/* Start TLS on a connected stream socket, without waiting. A client verifies its server as
 * goro_tls_dial does, against `host`, a name or an IP address. On 0 the connection owns fd; on a
 * negative errno value the caller still does, and *tls is NULL. */
GORO_API int goro_tls_client(int fd, const char *host, SSL_CTX *context, goro_tls **tls);
GORO_API int goro_tls_server(int fd, SSL_CTX *context, goro_tls **tls);

/* Completes the handshake, if no call has yet. Returns 0 or a negative errno value. One that a
 * scope cut short goes on at the next call. */
GORO_API int goro_tls_handshake(goro_tls *tls);

/* Waits for data, and reads up to n bytes. Returns the count, 0 once the peer has ended its side,
 * or a negative errno value. A read that a scope cuts short loses nothing. */
GORO_API ssize_t goro_tls_read(goro_tls *tls, void *buf, size_t n);

/* Writes all n bytes and returns n. A short count is a failure, whose reason the next call gives.
 * The bytes of concurrent calls do not interleave. A write that a scope cuts short once it has
 * begun to send leaves a record unfinished, so later writes give -EPIPE. */
GORO_API ssize_t goro_tls_write(goro_tls *tls, const void *buf, size_t n);

/* Tells the peer that nothing more will be written. Reading goes on. Returns 0 or a negative errno
 * value. */
GORO_API int goro_tls_shutdown(goro_tls *tls);

/* Ends the connection, closes its socket and frees it, whatever it returns. Calls that are waiting
 * on it return -EBADF; none may begin afterwards. It sends TLS's closing message even in a
 * cancelled scope, but waits for the peer only while the scope lasts, and at most 5 s. Returns 0,
 * or why that message was not sent. NULL does nothing. */
GORO_API int goro_tls_close(goro_tls *tls);

/* The socket, for goro_peer_address, setsockopt or a wait for input. Before such a wait, ask
 * goro_tls_pending whether input has already left the socket. */
GORO_API int goro_tls_fd(const goro_tls *tls);
GORO_API bool goro_tls_pending(goro_tls *tls);

/* OpenSSL's own object: for settings before the handshake, such as ALPN, and for facts after it,
 * such as the peer's certificate. Use it only while no other call on the connection is under way,
 * and do not read, write or free through it. */
GORO_API SSL *goro_tls_ssl(const goro_tls *tls);

/* Why the last goro_tls call that failed in this goroutine did, such as "hostname mismatch". The
 * text is constant, and empty if none has failed. */
GORO_API const char *goro_tls_error(void);

#endif
