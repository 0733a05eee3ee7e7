/* Ordinary calls of real libraries, each waiting for what would take a minute or more, under a
 * deadline. Each must come back with its own error. It prints how long after the deadline.
 *
 *     interrupted_libraries POSTGRES_CONNINFO REDIS_HOST REDIS_PORT SLOW_URL
 */
#include <curl/curl.h>
#include <fcntl.h>
#include <goro.h>
#include <hiredis.h>
#include <libpq-fe.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ROUNDS = 15
};
#define TIMEOUT (20 * GORO_MS)

typedef struct Addresses {
    const char *postgres;
    const char *redis_host;
    int redis_port;
    const char *url;
} Addresses;

/* One call under a deadline. */
typedef struct Trial {
    const char *name;
    goro_scope scope;
    int64_t deadline;
    int64_t lateness;
    int error_number; /* errno after the call */
} Trial;

#define REQUIRE(trial, condition) require(trial, condition, #condition)

static void require(const Trial *trial, bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "%s: failed: %s\n", trial->name, condition);
    _exit(1);
}

static void begin_trial(Trial *trial)
{
    trial->deadline = goro_now() + TIMEOUT;
    goro_scope_begin(&trial->scope, TIMEOUT);
    goro_interruptible_begin();
}

static void end_trial(Trial *trial)
{
    trial->error_number = errno;
    trial->lateness = goro_now() - trial->deadline;
    goro_interruptible_end();
    REQUIRE(trial, goro_scope_end(&trial->scope) == -ETIMEDOUT);
    REQUIRE(trial, trial->lateness >= 0);
}

static void try_postgres(Trial *trial, const Addresses *addresses)
{
    PGconn *connection = PQconnectdb(addresses->postgres);
    REQUIRE(trial, PQstatus(connection) == CONNECTION_OK);
    begin_trial(trial);
    PGresult *result = PQexec(connection, "SELECT pg_sleep(3600)");
    end_trial(trial);
    REQUIRE(trial, PQresultStatus(result) == PGRES_FATAL_ERROR);
    REQUIRE(trial, strstr(PQerrorMessage(connection), strerror(ETIMEDOUT)) != NULL);
    PQclear(result);
    PQfinish(connection);
}

static void try_redis(Trial *trial, const Addresses *addresses)
{
    redisContext *context = redisConnect(addresses->redis_host, addresses->redis_port);
    REQUIRE(trial, context && !context->err);
    begin_trial(trial);
    const redisReply *reply = redisCommand(context, "BLPOP nothing 0");
    end_trial(trial);
    REQUIRE(trial, !reply && context->err != 0);
    redisFree(context);
}

static void try_curl(Trial *trial, const Addresses *addresses)
{
    CURL *curl = curl_easy_init();
    REQUIRE(trial, curl != NULL);
    curl_easy_setopt(curl, CURLOPT_URL, addresses->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    begin_trial(trial);
    CURLcode result = curl_easy_perform(curl);
    end_trial(trial);
    REQUIRE(trial, result != CURLE_OK);
    curl_easy_cleanup(curl);
}

/* The peer never answers the greeting. */
static void try_openssl(Trial *trial, const Addresses *addresses)
{
    (void)addresses;
    int pair[2];
    REQUIRE(trial, socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = context ? SSL_new(context) : NULL;
    REQUIRE(trial, ssl && SSL_set_fd(ssl, pair[0]) == 1);
    ERR_clear_error();
    begin_trial(trial);
    int result = SSL_connect(ssl);
    int reason = SSL_get_error(ssl, result);
    end_trial(trial);
    REQUIRE(trial, reason == SSL_ERROR_SYSCALL && trial->error_number == ETIMEDOUT);
    SSL_free(ssl);
    SSL_CTX_free(context);
    close(pair[0]);
    close(pair[1]);
}

static void try_fgets(Trial *trial, const Addresses *addresses)
{
    (void)addresses;
    int ends[2];
    REQUIRE(trial, pipe2(ends, O_CLOEXEC) == 0);
    FILE *stream = fdopen(ends[0], "r");
    REQUIRE(trial, stream != NULL);
    char line[16];
    begin_trial(trial);
    const char *result = fgets(line, sizeof line, stream);
    end_trial(trial);
    REQUIRE(trial, !result && ferror(stream) && trial->error_number == ETIMEDOUT);
    fclose(stream);
    close(ends[1]);
}

static void try_sleep(Trial *trial, const Addresses *addresses)
{
    (void)addresses;
    begin_trial(trial);
    unsigned left = sleep(3600);
    end_trial(trial);
    REQUIRE(trial, left > 0 && trial->error_number == ETIMEDOUT);
}

static int by_size(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void try_each(void *addresses)
{
    static const struct {
        const char *name;
        void (*try_once)(Trial *trial, const Addresses *addresses);
    } calls[] = {
        {"PQexec", try_postgres},     {"redisCommand", try_redis}, {"curl_easy_perform", try_curl},
        {"SSL_connect", try_openssl}, {"fgets", try_fgets},        {"sleep", try_sleep}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        int64_t lateness[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            Trial trial = {.name = calls[i].name};
            calls[i].try_once(&trial, addresses);
            lateness[round] = trial.lateness;
        }
        qsort(lateness, ROUNDS, sizeof *lateness, by_size);
        int64_t median = lateness[ROUNDS / 2];
        printf("%-17s came back after the deadline: median %.2f ms, greatest %.2f ms\n",
               calls[i].name, (double)median / GORO_MS, (double)lateness[ROUNDS - 1] / GORO_MS);
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    Addresses addresses = {argv[1], argv[2], (int)strtol(argv[3], NULL, 10), argv[4]};
    goro_wg group = {0};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
        goro_wg_go(&group, try_each, &addresses) != 0)
        return 1;
    goro_wg_wait(&group);
    curl_global_cleanup();
    return 0;
}
