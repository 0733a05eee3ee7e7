#include "tour.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

atomic_bool done;
static goro_wg running;

static int check(int result, const char *what)
{
    if (result < 0) {
        (void)fprintf(stderr, "%s: %s\n", what, strerror(-result));
        exit(1);
    }
    return result;
}

static void call(void *copy)
{
    (*(void (**)(void))copy)();
    goro_wg_done(&running);
}

void start(const char *name, void (*fn)(void))
{
    goro_wg_add(&running, 1);
    check(goro_spawn(call, (void *)&fn, &(goro_attr){.name = name, .arg_size = sizeof fn}), name);
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * GORO_SEC + time.tv_nsec;
}

void compute(int64_t duration)
{
    for (int64_t end = now() + duration; now() < end;) {
    }
}

void loop(void)
{
    while (!done) {
    }
}

static int trace_scene(void *unused)
{
    (void)unused;
    goro_sleep(20 * GORO_MS); /* keeps the start of goro's threads out of the picture */
    check(goro_trace_start("trace.json"), "trace.json");
    scene();
    goro_wg_wait(&running);
    return check(goro_trace_stop(), "trace.json");
}

int main(void)
{
    check(goro_maxprocs(procs), "goro_maxprocs");
    return check(goro_main(trace_scene, NULL), "goro_main");
}
