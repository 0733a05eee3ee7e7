#include "tour.h"

const int procs = 2;

static void work(void)
{
    compute(GORO_MS);
}

void scene(void)
{
    const char *names[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
    for (int i = 0; i < 9; i++)
        start(names[i], work);
}
