/* What the TLS tests share: certificates made on the spot, and connections over loopback. */
#pragma once

#include "common.h"

#include <goro/tls.h>

typedef struct Contexts {
    SSL_CTX *server;
    SSL_CTX *client; /* trusts the server's certificate; OpenSSL's defaults otherwise */
} Contexts;

/* `names` is as "DNS:localhost,IP:127.0.0.1". The certificate ends `seconds` from now. */
Contexts new_contexts(const char *names, long seconds);
void free_contexts(Contexts contexts);

/* A valid pair for localhost, kept until the process ends. */
Contexts usual_contexts(void);

/* Returns a listener on loopback, and stores its address. */
int listen_on_loopback(char address[GORO_ADDRESS_MAX]);

typedef struct Pair {
    goro_tls *client;
    goro_tls *server;
} Pair;

/* Over sockets with small buffers, before any handshake. The client expects `host`. */
Pair open_pair(Contexts contexts, const char *host);

/* Runs both sides' handshakes, and returns the client's result. */
int shake_hands(Pair pair);

/* With the usual contexts, after the handshake. */
Pair connect_pair(void);

void close_pair(Pair pair);
void send_text(goro_tls *tls, const char *text);
void expect_text(goro_tls *tls, const char *text);
