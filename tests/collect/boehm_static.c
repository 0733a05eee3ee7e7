/* Linked into the program, the collector's glue is code that a signal must not move. */
#include "boehm_mutators.h"

TEST_ONCE(nothing_is_lost_and_nothing_migrates)
{
    set_procs(2);
    CHECK_EQ(goro_gc_init(), 0);
    CHECK_EQ(mutate_during(200), 0);
}
