/* A worker pool: a goroutine for each job, four at a time. Each job says where its result goes, so
 * results keep their order and need no channel. */
#include <goro.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Job {
    long start;
    int steps; /* of the Collatz sequence, down to 1 */
} Job;

static int work(void *arg)
{
    Job *job = arg;
    for (long n = job->start; n != 1; job->steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return 0;
}

int main(void)
{
    Job jobs[] = {{6, 0}, {7, 0}, {27, 0}, {97, 0}, {871, 0}, {837799, 0}};
    goro_scope pool;
    goro_scope_begin(&pool, GORO_FOREVER);
    goro_scope_limit(&pool, 4);
    for (Job *job = jobs; job < jobs + 6; job++)
        if (goro_scope_go(&pool, work, job)) /* waits while four are at work */
            abort();
    goro_scope_end(&pool);

    for (Job *job = jobs; job < jobs + 6; job++)
        printf("%ld takes %d steps\n", job->start, job->steps);
}
