/* The workloads. Each runs once in a process, as its main goroutine, at size n; it checks its own
 * answer and reports its figures. bench/README.md says what each one does. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "loops.h"
#include "measure.h"

#include <goro.h>

void run_spawn(long n);
void run_spawn_batches(long n);
void run_yield(long n);
void run_park(long n);
void run_unstarted(long n);
void run_mutex(long n);
void run_mutex_alone(long n);

void run_skynet(long n);
void run_pingpong(long n);
void run_pingpong_locked(long n);
void run_buffered(long n);
void run_buffered_alone(long n);
void run_select(long n);
void run_sieve(long n);

void run_sleep(long n);
void run_trickle(long n);

void run_sort(long n);
void run_tree(long n);
void run_compute(long n);

void run_lateness(long n);
void run_stop_world(long n);
void run_sysmon(long n);

void run_handoff_declared(long n);
void run_handoff_undeclared(long n);
void run_declared_call(long n);

void run_echo(long n);
void run_connections(long n);
void run_tcp_1(long n);
void run_tcp_50(long n);

void run_pipe(long n);
void run_file_read(long n);
void run_direct_64(long n);
void run_direct_1000(long n);

void run_park_deep(long n);
void run_park_inherit(long n);
void run_idle(long n);

void run_generator(long n);
void run_safepoint(long n);

void run_light(long n);
void run_startup(long n);
void run_pthread_mutex(long n);
void run_housekeeping(long n);
void run_timer_burst(long n);
void run_idle_wakes(long n);

void run_work(long n);
void run_stages(long n);
void run_stages_buffered(long n);
void run_fork_join(long n);
void run_pool(long n);
void run_request(long n);
void run_jobs(long n);

void run_table(long n);
void run_mutex_2(long n);
void run_mutex_1000(long n);

void run_trace_switch(long n);
void run_trace_region(long n);

void run_dump(long n);
void run_stats(long n);
void run_compute_profiled(long n);
void run_pingpong_profiled(long n);

/* Starts fn with its own copy of the variable. */
#define GO_WITH_COPY(fn, variable)                                                                 \
    CHECK(goro_spawn(fn, &(variable), &(goro_attr){.arg_size = sizeof(variable)}) == 0)

/* Holds a crowd of goroutines until all have arrived, which keeps starting and ending them out of a
 * measurement. */
struct gate {
    goro_wg arrivals;
    goro_wg closed;
};

static inline void gate_expect(struct gate *gate, long crowd)
{
    goro_wg_add(&gate->arrivals, (int)crowd);
    goro_wg_add(&gate->closed, 1);
}

static inline void gate_pass(struct gate *gate)
{
    goro_wg_done(&gate->arrivals);
    goro_wg_wait(&gate->closed);
}

static inline void gate_await_crowd(struct gate *gate)
{
    goro_wg_wait(&gate->arrivals);
}

static inline void gate_open(struct gate *gate)
{
    goro_wg_done(&gate->closed);
}

#endif
