/* Reports need no lock of the loader's, which a stopped or hanging goroutine may hold. */
#include "support.h"

#include <dlfcn.h>
#include <link.h>

static goro_wg group;
static goro_wg release;
static atomic_bool holding;
static atomic_bool finishing;

static int wait_in_callback(struct dl_phdr_info *info UNUSED, size_t size UNUSED, void *arg UNUSED)
{
    holding = true;
    goro_wg_wait(&release);
    KEEP_FRAME();
    return 1;
}

static void hold_the_lock(void *arg UNUSED)
{
    goro_lock_thread();
    dl_iterate_phdr(wait_in_callback, NULL);
    goro_unlock_thread();
}

static void start_holder(void)
{
    goro_wg_add(&release, 1);
    CHECK_EQ(goro_wg_go(&group, hold_the_lock, NULL), 0);
    AWAIT(holding);
}

TEST_ONCE(a_dump_is_written_while_a_goroutine_holds_it)
{
    if (test_is_under_tsan())
        test_skip("under ThreadSanitizer, a new thread takes the loader's lock");
    static char text[16384];
    int file = new_file();
    start_holder();
    CHECK_EQ(goro_dump(file), 0);
    goro_stop_world();
    CHECK_EQ(goro_dump(file), 0);
    goro_start_world();
    goro_wg_done(&release);
    goro_wg_wait(&group);
    CHECK_OP(pread(file, text, sizeof text - 1, 0), >, 0);
    CHECK_EQ(occurrences(text, "goro: 1 goroutine"), 2);
}

static void deadlock_holding_it(void)
{
    start_holder();
    goro_wg_wait(&group);
}

static void misuse_while_another_holds_it(void)
{
    start_holder();
    goro_preempt_enable();
}

TEST_ONCE(a_fatal_error_is_reported_while_a_goroutine_holds_it)
{
    CHECK_CONTAINS(CHECK_FATAL(misuse_while_another_holds_it, "goro_preempt_enable"), "thread ");
    test_needs_deadlock_reports();
    CHECK_CONTAINS(CHECK_FATAL(deadlock_holding_it, "deadlock"), "goro: 1 goroutine");
}

static void load_and_unload(void *arg UNUSED)
{
    while (!finishing) {
        void *library = dlopen("libanl.so.1", RTLD_NOW); /* with musl this fails, under the lock */
        if (library)
            CHECK_EQ(dlclose(library), 0);
        holding = true;
    }
}

TEST_ONCE(dumps_are_written_while_a_library_comes_and_goes)
{
    if (test_is_slow())
        test_skip("sanitizers list the modules themselves at each dlopen");
    int file = new_file();
    CHECK_EQ(goro_wg_go(&group, load_and_unload, NULL), 0);
    for (int round = 0; round < 30; round++) {
        holding = false;
        AWAIT(holding);
        goro_stop_world();
        CHECK_EQ(goro_dump(file), 0);
        goro_start_world();
    }
    finishing = true;
    goro_wg_wait(&group);
}
