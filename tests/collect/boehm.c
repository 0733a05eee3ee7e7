/* goro-gc. Allocation alone triggers the collections. */
#include "boehm_mutators.h"

#include <pthread.h>

static int mutate(void *collections)
{
    mutate_during(*(long *)collections);
    return 0;
}

TEST(nothing_is_lost_in_a_thousand_collections)
{
    CHECK_EQ(goro_gc_init(), 0);
    const Cell *on_thread_stack = new_list(5);
    CHECK_EQ(goro_main(mutate, &(long){500}), 0);
    mutate_during(500);
    check_list(on_thread_stack, 5);
    CHECK_OP(GC_get_heap_size(), <, GC_get_total_bytes() / 10); /* and garbage is freed */
}

static void mutate_in_main(void *arg UNUSED)
{
    const Cell *on_added_stack = new_list(6);
    CHECK_EQ(goro_main(mutate, &(long){30}), 0);
    check_list(on_added_stack, 6);
}

TEST_ONCE(goro_main_may_be_called_on_an_added_stack)
{
    CHECK_EQ(goro_gc_init(), 0);
    CHECK_EQ(goro_call_with_stack(0, mutate_in_main, NULL), 0);
}

TEST_ONCE(nothing_is_lost_by_migration)
{
    set_procs(2);
    set_debug("migrate=1");
    CHECK_EQ(goro_gc_init(), 0);
    while (mutate_during(100) == 0) {
    }
}

TEST_ONCE(nothing_is_lost_by_incremental_collection)
{
    CHECK_EQ(goro_gc_init(), 0);
    GC_enable_incremental();
    mutate_during(20);
}

enum {
    OBJECTS = 1000
};

static atomic_int finalized;

static void GC_CALLBACK finalize(void *object UNUSED, void *data UNUSED)
{
    finalized++;
}

static void fill(void *ch)
{
    for (int i = 0; i < OBJECTS; i++) {
        void *object = GC_MALLOC(64);
        GC_REGISTER_FINALIZER(object, finalize, NULL, NULL, NULL);
        CHECK_EQ(goro_chan_send(ch, &object), 0);
    }
}

static int collect_before_and_after_receiving(void *arg UNUSED)
{
    const Cell *list = new_list(3);
    goro_chan *ch = goro_chan_new(sizeof(void *), OBJECTS);
    start(fill, ch);
    join_all();
    GC_gcollect();
    CHECK_EQ(finalized, 0);
    while (goro_chan_try_recv(ch, NULL) == 0) {
    }
    GC_gcollect();
    CHECK_OP(finalized, >, OBJECTS * 9 / 10); /* stale words may keep a few */
    check_list(list, 3);
    goro_chan_unref(ch);
    return 0;
}

TEST(what_goro_lets_go_of_is_collected)
{
    CHECK_EQ(goro_gc_init(), 0);
    CHECK_EQ(goro_gc_init(), 0);
    IN_GOROUTINE(collect_before_and_after_receiving);
}

static void allocate_and_end_thread(void *arg UNUSED)
{
    goro_lock_thread();
    check_list(new_list(1), 1);
    GC_gcollect();
}

TEST(threads_may_come_and_go)
{
    CHECK_EQ(goro_gc_init(), 0);
    start_many(50, allocate_and_end_thread);
    join_all();
    GC_gcollect();
}

static void *make_first_call(void *arg UNUSED)
{
    const Cell *list = new_list(2);
    goro_sleep(100 * GORO_US);
    check_list(list, 2);
    return NULL;
}

static void start_plain_threads(void *arg UNUSED)
{
    while (!finishing) {
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, make_first_call, NULL), 0);
        CHECK_EQ(pthread_join(thread, NULL), 0);
    }
}

TEST_ONCE(plain_threads_may_come_and_go)
{
    CHECK_EQ(goro_gc_init(), 0);
    start_many(3, start_plain_threads);
    for (int i = 0; i < 50; i++) {
        GC_gcollect();
        goro_sleep(100 * GORO_US);
    }
    finish_all();
}

TEST_ONCE(a_late_start_is_refused)
{
    static atomic_bool ran;
    start(set_flag, &ran);
    join_all();
    CHECK_EQ(goro_gc_init(), -EBUSY);
}

static void replace_listener(void)
{
    CHECK_EQ(goro_gc_init(), 0);
    GC_set_on_collection_event(NULL);
    GC_gcollect();
}

TEST_ONCE(replacing_the_listener_is_fatal)
{
    CHECK_FATAL(replace_listener, "must call the one that it replaced");
}
