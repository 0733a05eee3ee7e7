/* Shared data under a lock, with a piece of work between visits. */
#include "workloads.h"

#include <stdlib.h>

enum {
    TABLE_SIZE = 1024,
    VISITS_PER_WRITE = 1000,
    VISITORS_PER_P = 4,
    LOCKED_STEPS = 20
};

/* One goroutine's part of the operations. */
struct share {
    long first, count;
    uint64_t result;
};

/* Divides at least n operations among the goroutines, and returns how many were done. */
static long share_out(void (*fn)(void *), long goroutines, long n)
{
    long each = (n + goroutines - 1) / goroutines;
    struct share *shares = allocate(goroutines, sizeof *shares);
    goro_wg finished = {0};
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < goroutines; i++) {
        shares[i] = (struct share){i * each, each, 0};
        CHECK(goro_wg_go(&finished, fn, &shares[i]) == 0);
    }
    goro_wg_wait(&finished);
    report_times(start, each * goroutines);
    uint64_t result = 0;
    for (long i = 0; i < goroutines; i++)
        result ^= shares[i].result;
    CHECK(result == expected_work(each * goroutines, 1));
    free(shares);
    return each * goroutines;
}

static struct {
    goro_rwmutex lock; /* guards entries, whose two halves a reader must find equal */
    _Alignas(64) long entries[TABLE_SIZE][2];
} table;

static void visit_table(void *arg)
{
    struct share *share = arg;
    uint64_t result = 0;
    for (long i = share->first, end = i + share->count; i < end; i++) {
        uint64_t key = work(mix((uint64_t)i));
        long *entry = table.entries[key % TABLE_SIZE];
        if (i % VISITS_PER_WRITE == 0) {
            goro_rwmutex_lock(&table.lock);
            entry[0]++;
            entry[1]++;
            goro_rwmutex_unlock(&table.lock);
        } else {
            goro_rwmutex_rlock(&table.lock);
            CHECK(entry[0] == entry[1]);
            goro_rwmutex_runlock(&table.lock);
        }
        result ^= key;
    }
    share->result = result;
}

void run_table(long n)
{
    long visits = share_out(visit_table, (long)VISITORS_PER_P * goro_maxprocs(0), n);
    long writes = 0;
    for (int i = 0; i < TABLE_SIZE; i++)
        writes += table.entries[i][0];
    CHECK(writes == (visits + VISITS_PER_WRITE - 1) / VISITS_PER_WRITE);
}

static struct {
    _Alignas(64) goro_mutex mutex; /* guards the rest */
    long visits;
    uint64_t digest;
} ledger;

static void visit_ledger(void *arg)
{
    struct share *share = arg;
    uint64_t result = 0;
    for (long i = share->first, end = i + share->count; i < end; i++) {
        uint64_t value = work(mix((uint64_t)i));
        goro_mutex_lock(&ledger.mutex);
        ledger.visits++;
        ledger.digest ^= churn(value, LOCKED_STEPS);
        goro_mutex_unlock(&ledger.mutex);
        result ^= value;
    }
    share->result = result;
}

static void work_and_lock(long n, long contenders)
{
    long visits = share_out(visit_ledger, contenders, n);
    CHECK(ledger.visits == visits);
    CHECK(ledger.digest == churn(expected_work(visits, 1), LOCKED_STEPS));
}

void run_mutex_2(long n)
{
    work_and_lock(n, 2);
}

void run_mutex_1000(long n)
{
    work_and_lock(n, 1000);
}
