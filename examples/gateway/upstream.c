/* A user's news, from an HTTP server: the URL is the address followed by the id. The pool holds
 * libcurl's handles, and each of those keeps its connection, and mends it when it breaks. */
#include "pool.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct BackendConnection {
    CURL *curl;
    const char *address;
    size_t size;
    char body[ANSWER_SIZE_MAX + 1]; /* one more, to tell an answer that is too long */
};

static size_t on_data(char *bytes, size_t size, size_t count, void *arg)
{
    BackendConnection *connection = arg;
    size_t room = sizeof connection->body - connection->size;
    size_t taken = size * count < room ? size * count : room;
    memcpy(connection->body + connection->size, bytes, taken);
    connection->size += taken;
    return taken;
}

static BackendConnection *connect_upstream(const char *address, Lookup *lookup)
{
    BackendConnection *connection = malloc(sizeof *connection);
    CURL *curl = connection ? curl_easy_init() : NULL;
    if (!curl) {
        free(connection);
        lookup_fail(lookup, -EIO, "out of memory");
        return NULL;
    }
    *connection = (BackendConnection){.curl = curl, .address = address};
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); /* as in any program with threads */
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, connection);
    return connection;
}

static int ask_upstream(BackendConnection *connection, Lookup *lookup)
{
    char *url;
    if (asprintf(&url, "%s%ld", connection->address, lookup->id) < 0)
        return lookup_fail(lookup, -EIO, "out of memory");
    connection->size = 0;
    CURLcode result = curl_easy_setopt(connection->curl, CURLOPT_URL, url);
    free(url);
    if (result == CURLE_OK)
        result = curl_easy_perform(connection->curl);
    if (result == CURLE_OK || connection->size > ANSWER_SIZE_MAX)
        return lookup_answer(lookup, connection->body, connection->size);
    return lookup_fail(lookup, -EIO, curl_easy_strerror(result));
}

static void disconnect_upstream(BackendConnection *connection)
{
    curl_easy_cleanup(connection->curl);
    free(connection);
}

const Backend upstream_backend = {"upstream", connect_upstream, ask_upstream, disconnect_upstream};
