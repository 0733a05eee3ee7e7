/* Descriptors that goro did not make: pipes and files. */
#include "workloads.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK_WORDS = 4096 / sizeof(long),
    CACHED_BLOCKS = 256
};
static goro_wg finished;
static int there[2], back[2];

static void return_bytes(void *unused)
{
    (void)unused;
    for (char byte; goro_read(there[0], &byte, 1) == 1;)
        CHECK(goro_write(back[1], &byte, 1) == 1);
}

void run_pipe(long n)
{
    CHECK(pipe2(there, O_CLOEXEC) == 0 && pipe2(back, O_CLOEXEC) == 0);
    CHECK(goro_wg_go(&finished, return_bytes, NULL) == 0);
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < n; i++) {
        char sent = (char)i;
        char received = 0;
        CHECK(goro_write(there[1], &sent, 1) == 1);
        CHECK(goro_read(back[0], &received, 1) == 1 && received == sent);
    }
    report_times(start, n);
    CHECK(close(there[1]) == 0);
    goro_wg_wait(&finished);
}

/* A file with no name, each of whose blocks begins with its number. */
static int numbered_file(long blocks)
{
    const char *folder = getenv("TMPDIR");
    char path[4096];
    CHECK(snprintf(path, sizeof path, "%s/bench-XXXXXX", folder ? folder : "/tmp") > 0);
    int fd = mkostemp(path, O_CLOEXEC);
    CHECK(fd >= 0 && unlink(path) == 0);
    for (long block[BLOCK_WORDS] = {0}; block[0] < blocks; block[0]++)
        CHECK(write(fd, block, sizeof block) == sizeof block);
    return fd;
}

void run_file_read(long n)
{
    int fd = numbered_file(CACHED_BLOCKS);
    _Alignas(64) long block[BLOCK_WORDS];
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < n; i++) {
        if (i % CACHED_BLOCKS == 0)
            CHECK(lseek(fd, 0, SEEK_SET) == 0);
        CHECK(goro_read(fd, block, sizeof block) == sizeof block && block[0] == i % CACHED_BLOCKS);
    }
    report_times(start, n);
    CHECK(close(fd) == 0);
}
