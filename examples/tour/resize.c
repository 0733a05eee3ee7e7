#include "tour.h"

const int procs = 1;

void scene(void)
{
    start("loop", loop);
    compute(GORO_MS);
    goro_maxprocs(2);
    compute(2 * GORO_MS);
    goro_maxprocs(1);
    compute(4 * GORO_MS);
    done = true;
}
