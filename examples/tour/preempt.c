#include "tour.h"

const int procs = 1;

void scene(void)
{
    start("one", loop);
    start("two", loop);
    goro_sleep(60 * GORO_MS);
    done = true;
}
