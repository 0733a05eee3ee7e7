/* Runs one workload on goro. */
#include "workloads.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* CMakeLists.txt reads this table to register a smoke test for each line. */
static const struct workload {
    const char *name;
    void (*run)(long n);
    long smoke_size;
} workloads[] = {
    {"spawn", run_spawn, 1000},
    {"spawn-batches", run_spawn_batches, 1000},
    {"yield", run_yield, 1000},
    {"park", run_park, 200},
    {"unstarted", run_unstarted, 200},
    {"mutex", run_mutex, 6400},
    {"mutex-alone", run_mutex_alone, 1000},
    {"skynet", run_skynet, 1000},
    {"pingpong", run_pingpong, 1000},
    {"pingpong-locked", run_pingpong_locked, 20},
    {"buffered", run_buffered, 2000},
    {"buffered-alone", run_buffered_alone, 1000},
    {"select", run_select, 1000},
    {"sieve", run_sieve, 30},
    {"sleep", run_sleep, 20},
    {"trickle", run_trickle, 5},
    {"sort", run_sort, 40000},
    {"tree", run_tree, 200},
    {"compute", run_compute, 10000},
    {"lateness", run_lateness, 3},
    {"stop-world", run_stop_world, 3},
    {"sysmon", run_sysmon, 5},
    {"handoff-declared", run_handoff_declared, 3},
    {"handoff-undeclared", run_handoff_undeclared, 3},
    {"declared-call", run_declared_call, 1000},
    {"echo", run_echo, 3},
    {"connections", run_connections, 10},
    {"trace-switch", run_trace_switch, 200},
    {"trace-region", run_trace_region, 200},
    {"dump", run_dump, 20},
    {"stats", run_stats, 20},
    {"compute-profiled", run_compute_profiled, 10000},
    {"pingpong-profiled", run_pingpong_profiled, 100},
    {"work", run_work, 100},
    {"stages", run_stages, 200},
    {"stages-buffered", run_stages_buffered, 200},
    {"fork-join", run_fork_join, 100},
    {"pool", run_pool, 200},
    {"request", run_request, 200},
    {"jobs", run_jobs, 20},
    {"table", run_table, 4000},
    {"mutex-2", run_mutex_2, 200},
    {"mutex-1000", run_mutex_1000, 2000},
    {"tcp-1", run_tcp_1, 20},
    {"tcp-50", run_tcp_50, 100},
    {"pipe", run_pipe, 20},
    {"file-read", run_file_read, 20},
    {"direct-64", run_direct_64, 64},
    {"direct-1000", run_direct_1000, 1000},
    {"park-deep", run_park_deep, 20},
    {"park-inherit", run_park_inherit, 20},
    {"idle", run_idle, 10},
    {"loop-even", run_loop_even, 5},
    {"loop-uneven", run_loop_uneven, 5},
    {"loop-nested", run_loop_nested, 5},
    {"generator", run_generator, 1000},
    {"safepoint", run_safepoint, 1000},
    {"light", run_light, 20},
    {"startup", run_startup, 3},
    {"pthread-mutex", run_pthread_mutex, 100},
    {"housekeeping", run_housekeeping, 4},
    {"timer-burst", run_timer_burst, 500},
    {"idle-wakes", run_idle_wakes, 1},
};
enum {
    WORKLOAD_COUNT = sizeof workloads / sizeof workloads[0]
};

/* Refuses perf events to this process, as a container's default profile does. */
static void refuse_perf_events(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = sizeof rules / sizeof rules[0], .filter = rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0);
    CHECK(syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0) == -1 && errno == EPERM);
}

struct request {
    const struct workload *workload;
    long size;
};

static int serve_request(void *arg)
{
    const struct request *request = arg;
    request->workload->run(request->size);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--procs") == 0) {
        printf("%d\n", goro_maxprocs(0));
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "--step-ns") == 0) {
        printf("%.4f\n", step_ns());
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < WORKLOAD_COUNT; i++)
            puts(workloads[i].name);
        return 0;
    }
    if (argc > 1 && strcmp(argv[1], "--refuse-perf") == 0) {
        refuse_perf_events();
        argc--;
        argv++;
    }
    for (int i = 0; i < WORKLOAD_COUNT && argc >= 2 && argc <= 4; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            long size = argc >= 3 ? parse_size(argv[2]) : workloads[i].smoke_size;
            if (argc == 4)
                set_work(parse_size(argv[3]));
            return goro_main(serve_request, &(struct request){&workloads[i], size});
        }
    }
    (void)fputs("usage: bench_goro [--refuse-perf] WORKLOAD [SIZE [WORK_NS]]\n"
                "       bench_goro --list | --procs | --step-ns\n",
                stderr);
    return 2;
}
