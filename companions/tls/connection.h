/* OpenSSL never touches the socket and never waits. It works on two buffers in memory, under the
 * connection's mutex, and the goroutine moves bytes between those and the socket with the mutex
 * unlocked. So a reader and a writer hold each other up only while they compute, and a goroutine
 * cannot change threads between a call of OpenSSL and the reading of that thread's error queue.
 *
 * The functions here are not exported. Their names are long because a static library shows them. */
#pragma once

#include <goro.h>
#include <goro/tls.h>

enum {
    /* An idle connection waits with only this much room, inside its record. */
    SMALL_INPUT_SIZE = 512
};

/* data[start..end) has yet to be used. */
typedef struct Bytes {
    char *data;
    size_t start;
    size_t end;
    size_t capacity;
} Bytes;

/* A negative errno value, or 0, and what goro_tls_error says of it; NULL for strerror's words. */
typedef struct Failure {
    int error;
    const char *reason;
} Failure;

struct goro_tls {
    int fd;
    goro_mutex mutex;  /* guards all below */
    goro_cond changed; /* a turn has ended, or the connection is closing */
    SSL *ssl;
    Failure failure; /* TLS has failed for good */
    int calls;       /* under way */
    bool closing;

    /* Turns: each is held by one goroutine at a time, also while the mutex is unlocked. */
    bool receiving; /* it reads the socket, and owns `input` */
    bool sending;   /* it writes the socket, and owns `batch` */
    bool writing;   /* it is in goro_tls_write or goro_tls_shutdown */

    Bytes input; /* its data is small_input, or on the heap while input pours in */
    bool input_ended;
    bool heard_since_handshake;
    Bytes output;         /* from OpenSSL, to follow `batch` */
    Bytes batch;          /* on its way to the socket */
    Failure send_failure; /* nothing more can be sent; reading goes on */
    char small_input[SMALL_INPUT_SIZE];
};

/* error.c */

/* Keeps the reason for goro_tls_error, and returns the error. */
int goro_tls_report(Failure failure);

/* Empties this thread's error queue, and returns its first entry: a system error as itself, and any
 * other as `otherwise`. */
Failure goro_tls_take_errors(int otherwise);

/* As goro_tls_take_errors, after a call on `ssl` has failed. */
Failure goro_tls_diagnose(const SSL *ssl);

/* wire.c. Those that return an int need the mutex, may unlock it meanwhile, and give 0 or a
 * negative errno value. */

BIO *goro_tls_wire_open(goro_tls *tls);
void goro_tls_wire_free(goro_tls *tls);

/* Waits until `changed` is signalled. */
int goro_tls_wire_wait(goro_tls *tls);

/* When OpenSSL has used up the input: waits until it is worth another try. */
int goro_tls_wire_receive(goro_tls *tls);

/* Whether the caller should send OpenSSL's output before it waits for input. `is_writer` says that
 * it holds the turn to write. */
bool goro_tls_wire_must_send(const goro_tls *tls, bool is_writer);

/* When there is output: sends some, or waits for whoever is sending. */
int goro_tls_wire_send(goro_tls *tls);

/* Sends all the output. What a scope cuts short stays for the next call. */
int goro_tls_wire_flush(goro_tls *tls);

/* Sends what the socket takes at once, whatever the scope, and returns whether that was all. */
bool goro_tls_wire_try_flush(goro_tls *tls);

/* Gives up sending. */
void goro_tls_wire_break(goro_tls *tls, Failure why);
