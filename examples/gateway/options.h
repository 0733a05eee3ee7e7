/* The command line. */
#pragma once

#include <stdbool.h>

typedef struct Options {
    const char *http;  /* addresses to listen on */
    const char *https; /* may be NULL, as are the next two then */
    const char *certificate;
    const char *key;
    const char *postgres;
    const char *redis;
    const char *upstream;
    long deadline_ms;
    long farewell_ms;
    long pool_size;
    long max_requests;
} Options;

/* Exits after --help, or if the command line is wrong. */
Options options_parse(int argc, char **argv);
