/* Every wait here is inside a scope, whose deadline covers the whole step however its bytes are
 * spread out. Only the wait for a new request is open to the server's cancellation; the rest are
 * shielded. That is all there is to a graceful stop. */
#include "connection.h"

#include <sys/socket.h>

enum {
    READ_SIZE_MIN = 512,
    READ_SIZE_MAX = 64 * 1024,
    BATCH_SIZE_MAX = 64 * 1024
};
#define LINGER_TIMEOUT (2 * GORO_SEC)
/* A client that is silent for this long is worth the cost of giving up its goroutine. */
#define SILENCE (500 * GORO_MS)

typedef struct Connection {
    Stream *stream;
    Handler *handle;
    const Timeouts *timeouts;
    int64_t patience; /* how long the next request may take to begin */
    bool fell_silent;
    Buffer input;
    size_t parsed; /* how much of input */
    Buffer output; /* responses not sent yet */
    Request request;
    Response response;
} Connection;

static void parse_input(Connection *connection)
{
    Buffer *input = &connection->input;
    if (connection->parsed < input->size)
        connection->parsed += request_parse(&connection->request, input->data + connection->parsed,
                                            input->size - connection->parsed);
}

/* Replaces the input with what comes next, and returns as goro_read. The buffer grows only for a
 * client that fills it, so that ten thousand ordinary ones cost little. */
static ssize_t read_input(Connection *connection)
{
    Buffer *input = &connection->input;
    bool grow = input->size == input->capacity && input->capacity < READ_SIZE_MAX;
    input->size = connection->parsed = 0;
    if (grow && !buffer_reserve(input, input->capacity ? 2 * input->capacity : READ_SIZE_MIN))
        return -ENOMEM;
    Stream *stream = connection->stream;
    ssize_t count = stream->transport->read(stream, input->data, input->capacity);
    if (count > 0)
        input->size = (size_t)count;
    return count;
}

/* Reads until the request is past `stage`, and returns 0, or why it is not. */
static int read_past(Connection *connection, RequestStage stage)
{
    while (connection->request.stage <= stage) {
        ssize_t count = read_input(connection);
        if (count <= 0)
            return count == 0 ? -EPIPE : (int)count;
        parse_input(connection);
    }
    return 0;
}

static bool flush_output(Connection *connection)
{
    Buffer *output = &connection->output;
    if (output->failed)
        return false;
    if (output->size == 0)
        return true;
    goro_scope scope;
    goro_scope_begin_shielded(&scope, connection->timeouts->write);
    Stream *stream = connection->stream;
    bool sent =
        stream->transport->write(stream, output->data, output->size) == (ssize_t)output->size;
    goro_scope_end(&scope);
    buffer_clear(output);
    return sent;
}

static bool has_input(Stream *stream)
{
    char byte;
    return stream->transport->holds_input(stream) ||
           recv(stream->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}

/* After a stop. A request that is on its way, or has reached this machine, is in flight too. */
static bool await_last_request(Connection *connection)
{
    int64_t timeout = connection->timeouts->farewell;
    if (timeout == 0 && !has_input(connection->stream))
        return false;
    goro_scope scope;
    goro_scope_begin_shielded(&scope, timeout ? timeout : connection->timeouts->read);
    int error = read_past(connection, REQUEST_ABSENT);
    goro_scope_end(&scope);
    return error == 0;
}

/* Returns whether a request has begun. */
static bool await_request(Connection *connection)
{
    if (connection->input.capacity > READ_SIZE_MIN)
        buffer_clear(&connection->input);
    int64_t timeout = connection->patience < SILENCE ? connection->patience : SILENCE;
    goro_scope scope;
    goro_scope_begin(&scope, timeout);
    int error = read_past(connection, REQUEST_ABSENT);
    goro_scope_end(&scope);

    connection->patience -= timeout;
    connection->fell_silent = error == -ETIMEDOUT && connection->patience > 0;
    return error == 0 || (error == -ECANCELED && await_last_request(connection));
}

/* Returns whether there is a request to answer: a complete or a refused one. */
static bool finish_request(Connection *connection)
{
    Request *request = &connection->request;
    goro_scope scope;
    goro_scope_begin_shielded(&scope, connection->timeouts->read);
    int error = read_past(connection, REQUEST_IN_HEAD);
    if (error == 0 && request->stage == REQUEST_IN_BODY && request->awaits_continue) {
        buffer_append_text(&connection->output, "HTTP/1.1 100 Continue\r\n\r\n");
        error = flush_output(connection) ? 0 : -ECONNABORTED;
    }
    if (error == 0)
        error = read_past(connection, REQUEST_IN_BODY);
    goro_scope_end(&scope);

    if (error == -ETIMEDOUT)
        request_refuse(request, HTTP_STATUS_REQUEST_TIMEOUT);
    else if (error == -EPIPE)
        request_refuse(request, HTTP_STATUS_BAD_REQUEST);
    return request->stage >= REQUEST_COMPLETE;
}

/* Output is held back while whole requests are at hand, so pipelined ones share a write. */
static bool next_request(Connection *connection)
{
    Request *request = &connection->request;
    request_reset(request);
    parse_input(connection);
    bool at_hand = request->stage >= REQUEST_COMPLETE;
    if ((!at_hand || connection->output.size >= BATCH_SIZE_MAX) && !flush_output(connection))
        return false;
    if (request->stage == REQUEST_ABSENT && !await_request(connection))
        return false;
    return request->stage >= REQUEST_COMPLETE || finish_request(connection);
}

/* Queues the response, and returns whether the connection stays open after it. */
static bool answer_request(Connection *connection)
{
    Request *request = &connection->request;
    Response *response = &connection->response;
    bool keep_alive = false;
    if (request->stage == REQUEST_REFUSED) {
        response_error(response, request->refusal, NULL);
    } else {
        goro_scope scope;
        goro_scope_begin_shielded(&scope, GORO_FOREVER);
        connection->handle(request, response);
        goro_scope_end(&scope);
        keep_alive = http_should_keep_alive(&request->parser) && !goro_cancelled();
    }
    if (response->body.failed)
        response_error(response, HTTP_STATUS_SERVICE_UNAVAILABLE, NULL);
    response_encode(response, request, keep_alive, &connection->output);
    response_reset(response);
    return keep_alive;
}

/* Closing a socket with unread input resets it, which can destroy the last response on its way.
 * So send the end of the stream, and discard input until the client closes too. */
static void linger(Connection *connection)
{
    goro_scope scope;
    goro_scope_begin_shielded(&scope, LINGER_TIMEOUT);
    connection->stream->transport->finish(connection->stream);
    while (read_input(connection) > 0)
        continue;
    goro_scope_end(&scope);
}

int64_t connection_serve(Stream *stream, Handler *handle, const Timeouts *timeouts,
                         int64_t patience)
{
    Connection connection = {.stream = stream,
                             .handle = handle,
                             .timeouts = timeouts,
                             .patience = patience,
                             .request.socket = stream->fd};
    response_reset(&connection.response);
    while (next_request(&connection)) {
        connection.patience = timeouts->idle;
        if (!answer_request(&connection)) {
            if (flush_output(&connection))
                linger(&connection);
            break;
        }
    }
    buffer_free(&connection.input);
    buffer_free(&connection.output);
    buffer_free(&connection.response.body);
    request_free(&connection.request);
    if (connection.fell_silent)
        return connection.patience;
    stream->transport->close(stream);
    return 0;
}
