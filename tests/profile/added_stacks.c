/* A sample inside a generator, on top of goro_call_with_stack, has the callers on both stacks. */
#include "support.h"

PLANTED void planted_generator(goro_generator *generator UNUSED, void *unused UNUSED)
{
    burn(100 * GORO_MS);
    KEEP_FRAME();
}

PLANTED void planted_added(void *unused UNUSED)
{
    goro_generator *generator = goro_generator_new(planted_generator, NULL, 0, 0);
    CHECK_EQ(goro_generator_next(generator, NULL), -EPIPE);
    goro_generator_free(generator);
}

PLANTED int planted_outermost(void *profile)
{
    CHECK_EQ(goro_cpu_profile_start(*(int *)profile, GORO_MS), 0);
    CHECK_EQ(goro_call_with_stack(0, planted_added, NULL), 0);
    CHECK_EQ(goro_cpu_profile_stop(), 0);
    return 0;
}

TEST_ONCE(a_cpu_profile_sees_every_stack)
{
    int profile = new_file();
    CHECK_EQ(goro_main(planted_outermost, &profile), 0);
    CHECK_OP(pprof_count(profile, "-focus=planted_generator"), >, 0);
    CHECK_EQ(pprof_count(profile, "-focus=planted_generator -ignore=planted_added"), 0);
    CHECK_EQ(pprof_count(profile, "-focus=planted_generator -ignore=planted_outermost"), 0);
}
