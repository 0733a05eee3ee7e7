/* What the C workloads share: clocks, checks and the output format. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ends the process with a message unless the condition holds. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
_Noreturn void check_failed(const char *condition, const char *file, int line);

/* Prints "NAME VALUE", the one format that the driver reads. */
void report(const char *name, double value);

/* Reports, as "ns", the time since start divided among the operations. */
void report_each(int64_t start, long operations);

/* A moment on the wall clock and on the process's CPU clock. */
struct stopwatch {
    int64_t wall, cpu;
};
struct stopwatch start_stopwatch(void);

/* Reports "ns" and "cpu_ns" for each of the operations since start. */
void report_times(struct stopwatch start, long operations);

/* Sorts the samples, which are nanoseconds, and reports "p50_us", "p95_us", "p99_us" and
 * "worst_us". */
void report_percentiles(int64_t *samples, long count);

/* Parses a command line's size, or ends the process with a message. */
long parse_size(const char *text);

int64_t wall_ns(void);
int64_t process_cpu_ns(void);

/* Resident memory plus page tables. */
long memory_bytes(void);

long thread_count(void);

/* Zeroed memory; running out ends the process. */
void *allocate(long count, size_t size);

/* Scrambles a counter into a pseudo-random number. */
uint64_t mix(uint64_t value);

/* Pure computation. It is linear under exclusive or, so one call checks the results of many. */
uint64_t churn(uint64_t state, long steps);

/* What one step of churn takes: BENCH_STEP_NS if that is set, so that all the programs of a run do
 * the same number of steps, and otherwise the best of a few tries. */
double step_ns(void);

/* Sets how long `work` takes. Until then it is a token amount, for smoke tests. */
void set_work(long nanoseconds);

/* One piece of the work that lies between two waits. */
uint64_t work(uint64_t state);

/* The exclusive or of mix(0) to mix(count - 1), each after that many pieces of work. */
uint64_t expected_work(long count, int pieces);

/* Ends the process with the status that means "cannot be measured here". */
_Noreturn void unavailable(const char *reason);

#endif
