/* goro_visit_locals. */
#include "support.h"

static const goro_local key, other_key;
static goro_wg ready, proceed;

static void keep_own_id(void *arg UNUSED)
{
    CHECK_EQ(goro_local_set(&other_key, &ready), 0);
    CHECK_EQ(goro_local_set(&key, (void *)(uintptr_t)goro_id()), 0);
    goro_wg_done(&ready);
    goro_wg_wait(&proceed);
    CHECK_EQ((uintptr_t)goro_local_get(&key), 2 * goro_id());
}

static void double_value(uint64_t goroutine, void **value, void *visits)
{
    CHECK_EQ((uintptr_t)*value, goroutine);
    *value = (void *)(uintptr_t)(2 * goroutine);
    ++*(int *)visits;
}

TEST(one_key_of_every_goroutine_can_be_read_and_changed)
{
    int visits = 0;
    goro_wg_add(&ready, 100);
    goro_wg_add(&proceed, 1);
    start_many(100, keep_own_id);
    goro_wg_wait(&ready);
    CHECK_EQ(goro_visit_locals(&key, double_value, &visits), -EPERM);
    goro_stop_world();
    CHECK_EQ(goro_visit_locals(NULL, double_value, &visits), -EINVAL);
    CHECK_EQ(goro_visit_locals(&key, NULL, NULL), -EINVAL);
    CHECK_EQ(goro_visit_locals(&key, double_value, &visits), 0);
    goro_start_world();
    CHECK_EQ(visits, 100);
    goro_wg_done(&proceed);
    join_all();
}
