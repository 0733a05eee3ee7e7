/* Built by linked.sh in each way that changes how calls reach goro's wrappers: as a program, or as
 * a library that a program without goro loads or depends on. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <goro.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static goro_stats seen;

static void look(void *done)
{
    do {
        goro_yield();
        goro_read_stats(&seen, sizeof seen);
    } while (seen.waiting == 0);
    goro_wg_done(done);
}

/* Waits until another goroutine has seen it parked. There is one P. */
static void park(void)
{
    goro_wg done = {0};
    goro_wg_add(&done, 1);
    goro_go(look, &done);
    goro_wg_wait(&done);
}

static ssize_t write_parking(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    (void)bytes;
    park();
    return (ssize_t)size;
}

static int compare_parking(const void *a, const void *b)
{
    (void)a;
    (void)b;
    park();
    return 0;
}

static void check(void *unused)
{
    (void)unused;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&cond, &mutex, &(struct timespec){.tv_sec = time(NULL) - 1});
    park();
    CHECK(seen.pinned_by_lock == 1);
    pthread_mutex_unlock(&mutex);

    flockfile(stdin);
    park();
    CHECK(seen.pinned_by_lock == 1);
    funlockfile(stdin);

    park();
    CHECK(seen.pinned_by_lock + seen.pinned_by_callback == 0);

    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_parking});
    CHECK(fputs("x", stream) >= 0 && fclose(stream) == 0);
    CHECK(seen.pinned_by_lock == 1);

    int pair[2] = {0};
    qsort(pair, 2, sizeof *pair, compare_parking);
#ifndef FULLY_STATIC
    CHECK(seen.pinned_by_callback == 1);
#endif
}

static void park_in_handler(int number)
{
    (void)number;
    park();
}

static void check_handler(void *unused)
{
    (void)unused;
    CHECK(raise(SIGUSR1) == 0);
    CHECK(seen.pinned_by_request == 1); /* which only a handler that goro has wrapped is */
    CHECK(signal(SIGUSR1, SIG_DFL) == park_in_handler);
}

int ENTRY(void);
int ENTRY(void)
{
    CHECK(signal(SIGUSR1, park_in_handler) != SIG_ERR);
    goro_maxprocs(1);
    goro_wg group = {0};
    goro_wg_go(&group, check, NULL);
    goro_wg_wait(&group);
    goro_wg_go(&group, check_handler, NULL);
    goro_wg_wait(&group);
    return 0;
}
