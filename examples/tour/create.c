#include "tour.h"

const int procs = 1;

static void work(void)
{
    compute(GORO_MS);
}

void scene(void)
{
    start("first", work);
    work();
    start("second", work);
    work();
}
