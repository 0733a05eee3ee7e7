#include "options.h"

#include "pool.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: gateway --postgres=CONNINFO --redis=HOST:PORT --upstream=URL [OPTION...]\n"
    "GET /user?id=N asks three back ends at once, and joins their answers of up to 1 KiB:\n"
    "PostgreSQL for the name in users(id, name), Redis for the key status:N, and the\n"
    "upstream for URL followed by N. GET /pools counts the connections.\n"
    "SIGTERM or SIGINT lets requests in flight finish; a second one does not.\n"
    "SIGHUP starts the program anew, and hands it the listeners.\n"
    "\n"
    "  --http=ADDRESS     where to listen (127.0.0.1:8080)\n"
    "  --https=ADDRESS    where to listen with TLS too; it needs the next two\n"
    "  --certificate=FILE\n"
    "  --key=FILE\n"
    "  --deadline=MS      for the back ends; after it the answer is 504 (200)\n"
    "  --farewell=MS      how long an idle connection may still ask after a stop (1000)\n"
    "  --pool-size=N      connections to each back end, up to 256 (8)\n"
    "  --max-requests=N   lookups at a time; others wait, within their deadline (1000)\n";

static _Noreturn void refuse(void)
{
    fputs(usage, stderr);
    exit(2);
}

static long parse_number(const char *name, const char *text, long max)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > max) {
        fprintf(stderr, "gateway: --%s takes a number from 1 to %ld, not '%s'\n", name, max, text);
        refuse();
    }
    return number;
}

Options options_parse(int argc, char **argv)
{
    Options options = {.http = "127.0.0.1:8080",
                       .deadline_ms = 200,
                       .farewell_ms = 1000,
                       .pool_size = 8,
                       .max_requests = 1000};
    const struct {
        const char *name;
        const char **text;
        long *number;
        long max;
    } settings[] = {{"http", .text = &options.http},
                    {"https", .text = &options.https},
                    {"certificate", .text = &options.certificate},
                    {"key", .text = &options.key},
                    {"postgres", .text = &options.postgres},
                    {"redis", .text = &options.redis},
                    {"upstream", .text = &options.upstream},
                    {"deadline", .number = &options.deadline_ms, .max = 3600000},
                    {"farewell", .number = &options.farewell_ms, .max = 3600000},
                    {"pool-size", .number = &options.pool_size, .max = POOL_SIZE_MAX},
                    {"max-requests", .number = &options.max_requests, .max = 1000000}};
    enum {
        COUNT = sizeof settings / sizeof *settings
    };
    struct option known[COUNT + 2] = {[COUNT] = {"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < COUNT; i++)
        known[i] = (struct option){settings[i].name, required_argument, NULL, 0};

    for (int option, i; (option = getopt_long(argc, argv, "h", known, &i)) != -1;) {
        if (option == 'h') {
            fputs(usage, stdout);
            exit(0);
        }
        if (option != 0)
            refuse();
        if (settings[i].text)
            *settings[i].text = optarg;
        else
            *settings[i].number = parse_number(settings[i].name, optarg, settings[i].max);
    }
    if (optind < argc || !options.postgres || !options.redis || !options.upstream ||
        !options.https != !options.certificate || !options.https != !options.key)
        refuse();
    return options;
}
