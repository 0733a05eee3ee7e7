#include "support.h"

typedef struct Request {
    goro_sem *sem;
    size_t weight;
    goro_scope scope;
    atomic_int result; /* 1 while it waits */
} Request;

static void acquire(void *arg)
{
    Request *request = arg;
    goro_scope_begin(&request->scope, GORO_FOREVER);
    request->result = goro_sem_acquire(request->sem, request->weight);
    goro_scope_end(&request->scope);
}

static void queue_up(Request *request, goro_sem *sem, size_t weight)
{
    *request = (Request){.sem = sem, .weight = weight, .result = 1};
    start_parked(acquire, request);
}

TEST(a_large_request_holds_back_smaller_ones_until_it_is_served_or_cancelled)
{
    for (int cancels = 0; cancels < 2; cancels++) {
        goro_sem sem = GORO_SEM_INIT(10);
        Request large, small;
        CHECK_EQ(goro_sem_acquire(&sem, 6), 0);
        queue_up(&large, &sem, 9);
        queue_up(&small, &sem, 1);
        goro_sem_release(&sem, 1);
        CHECK(!goro_sem_try_acquire(&sem, 1) && large.result == 1 && small.result == 1);
        if (cancels)
            goro_scope_cancel(&large.scope);
        else
            goro_sem_release(&sem, 5);
        join_peers();
        CHECK(large.result == (cancels ? -ECANCELED : 0) && small.result == 0);
        CHECK(goro_sem_try_acquire(&sem, cancels ? 4 : 0) && !goro_sem_try_acquire(&sem, 1));
    }
}

TEST(what_can_never_fit_is_refused_and_the_size_may_change)
{
    goro_sem sem = {0};
    Request large, small;
    CHECK(goro_sem_acquire(&sem, 1) == -EINVAL && goro_sem_acquire(NULL, 1) == -EINVAL);
    goro_sem_resize(&sem, 3);
    CHECK(goro_sem_acquire(&sem, 2) == 0 && !goro_sem_try_acquire(&sem, SIZE_MAX));
    queue_up(&large, &sem, 3);
    queue_up(&small, &sem, 1);
    goro_sem_resize(&sem, 1);
    AWAIT(large.result == -EINVAL);
    CHECK_EQ(small.result, 1);
    goro_sem_resize(&sem, 3);
    join_peers();
    CHECK(small.result == 0 && !goro_sem_try_acquire(&sem, 1));
}

static void release_too_much(void)
{
    goro_sem sem = GORO_SEM_INIT(2);
    goro_sem_acquire(&sem, 1);
    goro_sem_release(&sem, 2);
}

TEST_ONCE(releasing_more_than_is_held_is_fatal)
{
    CHECK_FATAL(release_too_much, "semaphore");
}
