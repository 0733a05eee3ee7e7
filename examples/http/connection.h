/* Serving one client. */
#pragma once

#include "response.h"
#include "stream.h"

typedef struct Timeouts {
    int64_t idle;     /* until a request begins */
    int64_t read;     /* from there to its last byte */
    int64_t write;    /* for a response, or a batch of pipelined ones */
    int64_t farewell; /* after a stop, for one more request to begin; may be 0 */
} Timeouts;

/* Fills a fresh response for a complete request. It runs on the connection's goroutine, and may
 * wait or block for as long as it likes. */
typedef void Handler(const Request *request, Response *response);

/* Answers requests until the connection ends, and closes it. Cancelling the caller's scope ends an
 * idle connection after the farewell, and any other after the response to its request.
 *
 * If the client falls silent first, it returns how much longer that may last, which is above 0, and
 * leaves the stream open. Pass that, or timeouts->idle at first, as `patience`. */
int64_t connection_serve(Stream *stream, Handler *handle, const Timeouts *timeouts,
                         int64_t patience);
