/* Downloads URLs into an SQLite database, many at a time. The first error cancels the rest.
 *
 * libcurl and SQLite block, lock and keep thread-local state as they always do, and a scope still
 * reaches a download that is under way. */
#include "store.h"

#include <curl/curl.h>
#include <goro.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    JOBS_DEFAULT = 16,
    JOBS_MAX = 256
};

static sqlite3 *database;
static atomic_int stored;

static int fetch_url(void *url)
{
    Page page;
    int error = download(url, &page);
    if (error == 0)
        error = store_page(database, url, &page);
    if (error == 0)
        atomic_fetch_add_explicit(&stored, 1, memory_order_relaxed);
    free(page.bytes);
    return error; /* if not 0, this cancels the scope */
}

static int fetch_all(char **urls, size_t jobs)
{
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    int error = goro_scope_limit(&scope, jobs);
    while (error == 0 && *urls && !goro_cancelled())
        error = goro_scope_go(&scope, fetch_url, *urls++);
    if (error == -ENOMEM)
        fprintf(stderr, "fetch: starting a goroutine: %s\n", strerror(-error));
    int first_error = goro_scope_end(&scope);
    return first_error ? first_error : error;
}

static int usage(void)
{
    fprintf(stderr,
            "usage: fetch [-j JOBS] DATABASE URL...\n"
            "JOBS is the number of downloads at a time, from 1 to %d; %d unless given.\n",
            JOBS_MAX, JOBS_DEFAULT);
    return 2;
}

int main(int argc, char **argv)
{
    long jobs = JOBS_DEFAULT;
    for (int option; (option = getopt(argc, argv, "j:")) != -1;) {
        if (option != 'j')
            return usage();
        char *end;
        jobs = strtol(optarg, &end, 10);
        if (*end || jobs < 1 || jobs > JOBS_MAX)
            return usage();
    }
    int url_count = argc - optind - 1;
    if (url_count < 1 || strstr(argv[optind], "://"))
        return usage();

    signal(SIGPIPE, SIG_IGN); /* CURLOPT_NOSIGNAL leaves this to the program */
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        fputs("fetch: cannot start\n", stderr);
        return 1;
    }
    database = store_open(argv[optind]);
    int error = database ? fetch_all(argv + optind + 1, (size_t)jobs) : -EIO;
    printf("stored %d of %d\n", atomic_load_explicit(&stored, memory_order_relaxed), url_count);
    sqlite3_close(database);
    curl_global_cleanup();
    return error ? 1 : 0;
}
