/* Parallel loops, which goro and OpenMP run from the same source. */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

/* The parallel loop under test. Each program defines its own. */
void for_each(long count, void (*body)(long index, void *arg), void *arg);

/* Each runs its loop n times. */
void run_loop_even(long n);
void run_loop_uneven(long n);
void run_loop_nested(long n);

#endif
