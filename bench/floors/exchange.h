/* The twins of tcp-1 and tcp-50 with no runtime: one thread serves both ends of every connection,
 * which shows what the kernel alone costs. */
#ifndef BENCH_EXCHANGE_H
#define BENCH_EXCHANGE_H

#include "../goro/measure.h"

enum {
    MESSAGE_SIZE = 64,
    MOST_ENDS = 100
};

struct end {
    int fd;
    bool is_client;
    long trips_left; /* a client's */
    char sent[MESSAGE_SIZE], received[MESSAGE_SIZE];
};

/* Takes the message in `received`. Returns true with the next one in `sent`, or false once a client
 * has made all its trips. */
bool answer(struct end *end);

/* Each floor defines these. The exchange sends every client's first message, and goes on until all
 * clients have finished. */
void prepare(struct end *ends, int count);
void exchange(struct end *ends, int count);

#endif
