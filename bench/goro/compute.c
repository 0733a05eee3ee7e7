/* Work that is bound by the CPU. */
#include "workloads.h"

#include <stdlib.h>

enum {
    SORT_GRAIN = 8192,
    LEAF_STEPS = 2000,
    JOBS_PER_P = 4
};

/* Runs fn on both arguments, in parallel if asked to. */
static void run_both(bool parallel, void (*fn)(void *), void *left, void *right)
{
    if (!parallel) {
        fn(left);
        fn(right);
        return;
    }
    goro_wg child = {0};
    CHECK(goro_wg_go(&child, fn, left) == 0);
    fn(right);
    goro_wg_wait(&child);
}

struct span {
    uint64_t *at;
    long length;
};

struct merging {
    struct span a;
    struct span b;
    uint64_t *out;
};

static long count_below(struct span span, uint64_t pivot)
{
    long low = 0;
    long high = span.length;
    while (low < high) {
        long middle = (low + high) / 2;
        if (span.at[middle] < pivot)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void merge(void *arg)
{
    const struct merging *job = arg;
    struct span a = job->a;
    struct span b = job->b;
    uint64_t *out = job->out;
    if (a.length > SORT_GRAIN) {
        long i = a.length / 2;
        long j = count_below(b, a.at[i]);
        struct merging low = {{a.at, i}, {b.at, j}, out};
        struct merging high = {{a.at + i, a.length - i}, {b.at + j, b.length - j}, out + i + j};
        run_both(true, merge, &low, &high);
        return;
    }
    for (long i = 0, j = 0; i < a.length || j < b.length;) {
        if (j == b.length || (i < a.length && a.at[i] <= b.at[j]))
            *out++ = a.at[i++];
        else
            *out++ = b.at[j++];
    }
}

/* Both arrays start with the same values; they end up sorted in `to`. */
struct sorting {
    uint64_t *from;
    uint64_t *to;
    long length;
};

static void sort(void *arg)
{
    const struct sorting *job = arg;
    if (job->length < 2)
        return;
    long half = job->length / 2;
    struct sorting low = {job->to, job->from, half};
    struct sorting high = {job->to + half, job->from + half, job->length - half};
    run_both(job->length > SORT_GRAIN, sort, &low, &high);
    merge(&(struct merging){{low.to, low.length}, {high.to, high.length}, job->to});
}

void run_sort(long n)
{
    struct sorting job = {allocate(n, sizeof(uint64_t)), allocate(n, sizeof(uint64_t)), n};
    uint64_t sum = 0;
    for (long i = 0; i < n; i++) {
        job.from[i] = job.to[i] = mix((uint64_t)i);
        sum += job.to[i];
    }
    int64_t start = wall_ns();
    sort(&job);
    report_each(start, n);
    for (long i = 0; i < n; i++) {
        CHECK(i == 0 || job.to[i - 1] <= job.to[i]);
        sum -= job.to[i];
    }
    CHECK(sum == 0);
    free(job.from);
    free(job.to);
}

/* What the results of churning seeds 0 to count - 1 must add up to, under exclusive or. */
static uint64_t expected_churn(long count, long steps)
{
    uint64_t seeds = 0;
    for (long i = 0; i < count; i++)
        seeds ^= mix((uint64_t)i);
    return churn(seeds, steps);
}

struct branch {
    long first;
    long leaves;
    uint64_t result;
};

static void walk(void *arg)
{
    struct branch *branch = arg;
    if (branch->leaves == 1) {
        branch->result = churn(mix((uint64_t)branch->first), LEAF_STEPS);
        return;
    }
    long eighth = (branch->leaves + 7) / 8;
    struct branch light = {branch->first, eighth, 0};
    struct branch heavy = {branch->first + eighth, branch->leaves - eighth, 0};
    run_both(true, walk, &light, &heavy);
    branch->result = light.result ^ heavy.result;
}

void run_tree(long n)
{
    struct branch root = {0, n, 0};
    int64_t start = wall_ns();
    walk(&root);
    report_each(start, n);
    CHECK(root.result == expected_churn(n, LEAF_STEPS));
}

struct long_job {
    uint64_t state;
    long steps;
};

static void churn_long_job(void *arg)
{
    struct long_job *job = arg;
    job->state = churn(job->state, job->steps);
}

void run_compute(long n)
{
    long count = (long)JOBS_PER_P * goro_maxprocs(0);
    struct long_job *jobs = allocate(count, sizeof *jobs);
    goro_wg finished = {0};
    int64_t start = wall_ns();
    for (long i = 0; i < count; i++) {
        jobs[i] = (struct long_job){mix((uint64_t)i), n};
        CHECK(goro_wg_go(&finished, churn_long_job, &jobs[i]) == 0);
    }
    goro_wg_wait(&finished);
    report_each(start, n * JOBS_PER_P);
    uint64_t result = 0;
    for (long i = 0; i < count; i++)
        result ^= jobs[i].state;
    CHECK(result == expected_churn(count, n));
    free(jobs);
}

struct loop {
    void (*body)(long index, void *arg);
    void *arg;
};

static int run_range(size_t begin, size_t end, void *arg)
{
    const struct loop *loop = arg;
    for (size_t i = begin; i < end; i++)
        loop->body((long)i, loop->arg);
    return 0;
}

void for_each(long count, void (*body)(long index, void *arg), void *arg)
{
    CHECK(goro_parallel_for((size_t)count, run_range, &(struct loop){body, arg}) == 0);
}
