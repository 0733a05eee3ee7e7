#include "routes.h"

#include "debug_routes.h"
#include "pool.h"

#include <limits.h>
#include <stdio.h>

enum {
    BACKEND_COUNT = 3
};

static Pool pools[BACKEND_COUNT] = {
    {.backend = &postgres_backend}, {.backend = &redis_backend}, {.backend = &upstream_backend}};
static const char *const labels[BACKEND_COUNT] = {"name: ", "status: ", "news: "};
static goro_sem requests;
static int64_t deadline;

/* One back end's part of a request. */
typedef struct Part {
    Pool *pool;
    Lookup lookup;
} Part;

void gateway_open(const Options *options)
{
    const char *addresses[] = {options->postgres, options->redis, options->upstream};
    for (int i = 0; i < BACKEND_COUNT; i++) {
        pools[i].address = addresses[i];
        goro_sem_resize(&pools[i].places, (size_t)options->pool_size);
    }
    goro_sem_resize(&requests, (size_t)options->max_requests);
    deadline = options->deadline_ms * GORO_MS;
}

void gateway_close(void)
{
    for (int i = 0; i < BACKEND_COUNT; i++)
        pool_drain(&pools[i]);
}

static int ask_for_part(void *arg)
{
    Part *part = arg;
    int error = pool_ask(part->pool, &part->lookup);
    if (error == -EIO || error == -ECONNRESET)
        fprintf(stderr, "gateway: %s: %s\n", part->pool->backend->name, part->lookup.text);
    return error; /* if not 0, this cancels the other parts */
}

/* Returns the first error. */
static int fan_out(Part parts[BACKEND_COUNT])
{
    goro_scope scope;
    goro_scope_begin(&scope, deadline);
    int error = goro_sem_acquire(&requests, 1);
    bool admitted = error == 0;
    for (int i = 0; error == 0 && i < BACKEND_COUNT; i++)
        error = goro_scope_go(&scope, ask_for_part, &parts[i]);
    int first_error = goro_scope_end(&scope);
    if (admitted)
        goro_sem_release(&requests, 1);
    return first_error ? first_error : error;
}

static enum http_status status_for(int error)
{
    switch (error) {
    case -ETIMEDOUT:
        return HTTP_STATUS_GATEWAY_TIMEOUT;
    case -ENOENT:
        return HTTP_STATUS_NOT_FOUND;
    case -ENOMEM:
        return HTTP_STATUS_SERVICE_UNAVAILABLE;
    default:
        return HTTP_STATUS_BAD_GATEWAY;
    }
}

/* An answer's further lines are indented, so that none can pass for another back end's. */
static void append_answer(Buffer *body, const char *label, const char *text)
{
    buffer_append_text(body, label);
    for (; *text; text++) {
        if (*text != '\n' && *text != '\r')
            buffer_append(body, text, 1);
        else if (text[1] && text[1] != '\n')
            buffer_append_text(body, "\n  ");
    }
    buffer_append_text(body, "\n");
}

static void describe_user(const Request *request, Response *response)
{
    long id = request_query_number(request, "id", LONG_MAX - 1);
    if (id < 0) {
        response_error(response, HTTP_STATUS_BAD_REQUEST, "use /user?id=N");
        return;
    }
    Part parts[BACKEND_COUNT];
    for (int i = 0; i < BACKEND_COUNT; i++) {
        parts[i].pool = &pools[i];
        parts[i].lookup.id = id;
    }
    int error = fan_out(parts);
    if (error) {
        response_error(response, status_for(error), NULL);
        return;
    }
    response->content_type = "text/plain; charset=utf-8";
    for (int i = 0; i < BACKEND_COUNT; i++)
        append_answer(&response->body, labels[i], parts[i].lookup.text);
}

static void describe_pools(Response *response)
{
    for (int i = 0; i < BACKEND_COUNT; i++) {
        int in_use;
        int idle;
        pool_count(&pools[i], &in_use, &idle);
        char line[64];
        snprintf(line, sizeof line, "%s: %d in use, %d idle\n", pools[i].backend->name, in_use,
                 idle);
        buffer_append_text(&response->body, line);
    }
}

void gateway_route(const Request *request, Response *response)
{
    bool is_user = strcmp(request->path, "/user") == 0;
    if (!is_user && strcmp(request->path, "/pools") != 0) {
        if (!route_debug_request(request, response))
            response_error(response, HTTP_STATUS_NOT_FOUND, NULL);
    } else if (request->parser.method != HTTP_GET && request->parser.method != HTTP_HEAD) {
        response_error(response, HTTP_STATUS_METHOD_NOT_ALLOWED, NULL);
        response->allow = "GET, HEAD";
    } else if (is_user) {
        describe_user(request, response);
    } else {
        describe_pools(response);
    }
}
