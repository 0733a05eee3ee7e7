/* What interpreters and collectors are built from. */
#include "workloads.h"

static void count_up(goro_generator *generator, void *unused)
{
    (void)unused;
    for (long value = 0; goro_generator_yield(generator, &value) == 0; value++) {
    }
}

void run_generator(long n)
{
    goro_generator *numbers = goro_generator_new(count_up, NULL, sizeof(long), 0);
    CHECK(numbers != NULL);
    int64_t start = wall_ns();
    for (long i = 0; i < n; i++) {
        long value;
        CHECK(goro_generator_next(numbers, &value) == 0 && value == i);
    }
    report_each(start, n);
    goro_generator_free(numbers);
}

/* The loops do nothing else, so the figures include the loop's own cost. */
void run_safepoint(long n)
{
    CHECK(!goro_safepoints_only(true));
    int64_t start = wall_ns();
    const volatile uint32_t *pending = goro_safepoint();
    for (long i = 0; i < n; i++)
        if (*pending)
            pending = goro_safepoint();
    report_each(start, n);

    start = wall_ns();
    for (long i = 0; i < n; i++)
        goro_safepoint();
    report("call_ns", (double)(wall_ns() - start) / (double)n);
    CHECK(goro_safepoints_only(false));
}
