/* Tasks, parallel loops, and the destructor of a channel. */
#include "support.h"

static void *relay(void *ch)
{
    int *value = malloc(sizeof *value);
    CHECK(value);
    int result = goro_chan_recv(ch, value);
    if (result != 0)
        *value = result;
    return value;
}

static int join_value(goro_task *task)
{
    int *result = goro_task_join(task);
    int value = *result;
    free(result);
    return value;
}

static void expect_seven(void *task)
{
    void *result;
    CHECK(goro_task_wait(task, &result) == 0 && *(int *)result == 7);
}

TEST(a_task_gives_its_result_to_all_who_wait)
{
    goro_chan *ch = int_chan(0);
    goro_task *task;
    goro_scope scope;
    CHECK(goro_task_start(&task, NULL, ch) == -EINVAL && !task && !goro_task_join(NULL));
    CHECK(goro_task_start(NULL, relay, ch) == -EINVAL && goro_task_wait(NULL, NULL) == -EINVAL);
    goro_scope_begin(&scope, SHORT_TIME);
    CHECK_EQ(goro_task_start(&task, relay, ch), 0);
    CHECK(goro_task_wait(task, NULL) == -ETIMEDOUT && goro_scope_end(&scope) == -ETIMEDOUT);
    CHECK_EQ(goro_chan_try_recv(goro_task_chan(task), NULL), -EAGAIN);
    start_peers(3, expect_seven, task);
    put(ch, 7);
    CHECK_EQ(goro_chan_recv(goro_task_chan(task), NULL), -EPIPE);
    expect_seven(task);
    join_peers();
    CHECK_EQ(join_value(task), 7);
    goro_chan_unref(ch);
}

TEST(a_task_is_cancelled_by_its_handle_or_by_its_joiners_scope)
{
    goro_chan *ch = int_chan(0);
    goro_task *task;
    goro_scope scope;
    for (int round = 0; round < 50; round++) {
        CHECK_EQ(goro_task_start(&task, relay, ch), 0);
        goro_sleep(round % 2);
        goro_task_cancel(task);
        CHECK_EQ(join_value(task), -ECANCELED);
    }
    goro_scope_begin(&scope, SHORT_TIME);
    CHECK_EQ(goro_task_start(&task, relay, ch), 0);
    CHECK(join_value(task) == -ECANCELED && goro_scope_end(&scope) == -ETIMEDOUT);
    goro_chan_unref(ch);
}

static char old_place, new_place;

static void *return_old_place(void *arg UNUSED)
{
    return &old_place;
}

static void move_object(const goro_root *root, void *arg UNUSED)
{
    void **slot = (void **)(uintptr_t)root->start;
    if (root->goroutine == 0 && root->size == sizeof *slot && *slot == &old_place)
        *slot = &new_place;
}

TEST_ONCE(a_result_is_a_root_that_a_collector_may_rewrite)
{
    goro_task *task;
    CHECK(goro_task_start(&task, return_old_place, NULL) == 0 && goro_task_wait(task, NULL) == 0);
    goro_stop_world();
    int result = goro_visit_roots(move_object, NULL);
    goro_start_world();
    CHECK(result == 0 && goro_task_join(task) == &new_place);
}

enum {
    SIDE = 100
};

static int mark(size_t begin, size_t end, void *marks)
{
    CHECK(begin < end);
    for (size_t i = begin; i < end; i++)
        ((char *)marks)[i]++;
    return 0;
}

static int mark_rows(size_t begin, size_t end, void *marks)
{
    int result = 0;
    for (size_t row = begin; row < end && result == 0; row++)
        result = goro_parallel_for(SIDE, mark, (char *)marks + row * SIDE);
    return result;
}

static int add_sizes(size_t begin, size_t end, void *sum)
{
    *(atomic_size_t *)sum += end - begin;
    return 0;
}

TEST(a_loop_covers_each_index_once_nested_or_not)
{
    static const size_t sizes[] = {0, 1, 2, 7, 129, (size_t)SIDE * SIDE};
    char marks[SIDE * SIDE];
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        memset(marks, 0, sizeof marks);
        CHECK_EQ(goro_parallel_for(sizes[i], mark, marks), 0);
        for (size_t j = 0; j < sizeof marks; j++)
            CHECK_EQ(marks[j], j < sizes[i]);
    }
    CHECK_EQ(goro_parallel_for(SIDE, mark_rows, marks), 0);
    for (size_t j = 0; j < sizeof marks; j++)
        CHECK_EQ(marks[j], 2);
    atomic_size_t sum = 0;
    CHECK(goro_parallel_for(SIZE_MAX, add_sizes, &sum) == 0 && sum == SIZE_MAX);
    CHECK_EQ(goro_parallel_for(1, NULL, NULL), -EINVAL);
}

/* The last of one call for each P fails, while the others wait for that. */
static int fail_when_all_have_come(size_t begin UNUSED, size_t end UNUSED, void *calls)
{
    return ++*(atomic_int *)calls == goro_maxprocs(0) ? 5 : goro_sleep(GORO_FOREVER);
}

static int outlast_scope(size_t begin UNUSED, size_t end UNUSED, void *calls)
{
    ++*(atomic_int *)calls;
    while (goro_time_left() > 0)
        goro_yield();
    return 0;
}

TEST(a_loop_uses_every_p_and_stops_at_a_failure_or_a_deadline)
{
    atomic_int calls = 0;
    goro_scope scope;
    CHECK_EQ(goro_parallel_for(1000, fail_when_all_have_come, &calls), 5);
    CHECK(calls == goro_maxprocs(0) && goro_cancelled() == 0);
    calls = 0;
    goro_scope_begin(&scope, SHORT_TIME);
    CHECK_EQ(goro_parallel_for(1000, outlast_scope, &calls), -ETIMEDOUT);
    CHECK(calls <= goro_maxprocs(0) && goro_scope_end(&scope) == -ETIMEDOUT);
}

static int destroyed;

static void note_destroyed(void *elem)
{
    destroyed = 10 * destroyed + *(int *)elem;
    errno = EDOM;
}

TEST(a_destructor_gets_what_is_left_in_order_at_the_last_unref)
{
    goro_chan *ch = int_chan(3);
    destroyed = 0;
    CHECK_EQ(goro_chan_set_destructor(NULL, note_destroyed), -EINVAL);
    CHECK_EQ(goro_chan_set_destructor(goro_chan_ref(ch), note_destroyed), 0);
    for (int value = 1; value <= 5; value++) {
        if (value > 3)
            take(ch);
        put(ch, value);
    }
    goro_chan_close(ch);
    goro_chan_unref(ch);
    CHECK_EQ(destroyed, 0);
    errno = 0;
    goro_chan_unref(ch);
    CHECK(destroyed == 345 && errno == 0);
}
