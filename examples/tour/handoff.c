#include "tour.h"

#include <unistd.h>

const int procs = 1;

static void work(void)
{
    compute(6 * GORO_MS);
}

void scene(void)
{
    start("other", work);
    compute(GORO_MS);
    usleep(4000); /* libc's, so the thread blocks and goro is not told */
    compute(GORO_MS);
}
