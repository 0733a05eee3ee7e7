/* Descriptors that goro did not make: pipes and files. */
#include "workloads.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK_WORDS = 4096 / sizeof(long),
    CACHED_BLOCKS = 256,
    DIRECT_BLOCKS = 4096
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

static struct {
    int fd;
    long blocks, reads_each;
} direct;

static void read_at_random(void *arg)
{
    uint64_t seed = *(uint64_t *)arg;
    const long size = BLOCK_WORDS * sizeof(long);
    long *block = aligned_alloc(size, size);
    CHECK(block != NULL);
    for (long i = 0; i < direct.reads_each; i++) {
        long number = (long)(mix(seed++) % (uint64_t)direct.blocks);
        CHECK(goro_pread(direct.fd, block, size, number * size) == size && block[0] == number);
    }
    free(block);
    goro_wg_done(&finished);
}

static void read_directly(long n, long readers)
{
    direct.blocks = n < DIRECT_BLOCKS ? n : DIRECT_BLOCKS;
    direct.reads_each = (n + readers - 1) / readers;
    direct.fd = numbered_file(direct.blocks);
    CHECK(fsync(direct.fd) == 0);
    if (fcntl(direct.fd, F_SETFL, O_DIRECT) != 0)
        unavailable("the file system of TMPDIR has no direct I/O");
    goro_wg_add(&finished, (int)readers);
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < readers; i++) {
        uint64_t seed = (uint64_t)(i * direct.reads_each);
        GO_WITH_COPY(read_at_random, seed);
    }
    goro_wg_wait(&finished);
    report_times(start, readers * direct.reads_each);
    /* Threads linger for seconds, so this is the most that there were. */
    report("threads", (double)thread_count());
    CHECK(close(direct.fd) == 0);
}

void run_direct_64(long n)
{
    read_directly(n, 64);
}

void run_direct_1000(long n)
{
    read_directly(n, 1000);
}
