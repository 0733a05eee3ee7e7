#include "download.h"

#include <curl/curl.h>
#include <goro.h>
#include <stdio.h>

typedef struct Sink {
    FILE *stream;
    size_t size;
} Sink;

static size_t on_data(char *bytes, size_t size, size_t count, void *arg)
{
    Sink *sink = arg;
    sink->size += size * count;
    return sink->size > PAGE_SIZE_MAX ? 0 : fwrite(bytes, size, count, sink->stream);
}

static CURLcode transfer(const char *url, Sink *sink, char message[CURL_ERROR_SIZE])
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return CURLE_FAILED_INIT;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); /* as in any program with threads */
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, message);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, sink);
    goro_interruptible_begin();
    CURLcode result = curl_easy_perform(curl); /* blocks this thread; other goroutines go on */
    goro_interruptible_end();
    curl_easy_cleanup(curl);
    return result;
}

int download(const char *url, Page *page)
{
    *page = (Page){0};
    if (goro_cancelled())
        return goro_cancelled();
    char message[CURL_ERROR_SIZE] = "";
    Sink sink = {.stream = open_memstream(&page->bytes, &page->size)};
    CURLcode result = sink.stream ? transfer(url, &sink, message) : CURLE_OUT_OF_MEMORY;
    if (sink.stream && fclose(sink.stream) != 0)
        result = CURLE_OUT_OF_MEMORY;

    if (result == CURLE_OK)
        return 0;
    if (goro_cancelled())
        return goro_cancelled();
    if (sink.size > PAGE_SIZE_MAX)
        snprintf(message, sizeof message, "larger than %d MiB", PAGE_SIZE_MAX >> 20);
    fprintf(stderr, "fetch: %s: %s\n", url, *message ? message : curl_easy_strerror(result));
    return -EIO;
}
