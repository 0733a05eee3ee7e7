/* The loops of ../goro/loops.c under OpenMP. */
#include "../goro/loops.h"
#include "../goro/measure.h"

#include <stdio.h>
#include <string.h>

static bool is_dynamic;

static void for_each_dynamic(long count, void (*body)(long index, void *arg), void *arg)
{
#pragma omp parallel for schedule(dynamic, 8)
    for (long i = 0; i < count; i++)
        body(i, arg);
}

void for_each(long count, void (*body)(long index, void *arg), void *arg)
{
    if (is_dynamic) {
        for_each_dynamic(count, body, arg);
        return;
    }
#pragma omp parallel for
    for (long i = 0; i < count; i++)
        body(i, arg);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long n);
    } workloads[] = {
        {"loop-even", run_loop_even},
        {"loop-uneven", run_loop_uneven},
        {"loop-nested", run_loop_nested},
    };
    const size_t count = sizeof workloads / sizeof workloads[0];
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < count; i++)
            puts(workloads[i].name);
        return 0;
    }
    if (argc > 1 && strcmp(argv[1], "--dynamic") == 0) {
        is_dynamic = true;
        argc--;
        argv++;
    }
    for (size_t i = 0; i < count && argc == 4; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            set_work(parse_size(argv[3]));
            workloads[i].run(parse_size(argv[2]));
            return 0;
        }
    }
    (void)fputs("usage: bench_openmp [--dynamic] WORKLOAD SIZE WORK_NS | --list\n", stderr);
    return 2;
}
