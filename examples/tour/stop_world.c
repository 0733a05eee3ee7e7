#include "tour.h"

const int procs = 2;

void scene(void)
{
    start("loop", loop);
    compute(500 * GORO_US);
    goro_stop_world();
    compute(300 * GORO_US);
    goro_start_world();
    compute(200 * GORO_US);
    done = true;
}
