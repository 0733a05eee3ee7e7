/* A goroutine keeps its thread inside a callback from a library with per-thread state, and only
 * there. */
#include "support.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void (*call_back)(void (*)(void));

static void in_callback(void)
{
    call_back(wait_here);
    KEEP_FRAME();
}

static void *use(const char *name, const char *function)
{
    void *library = load_library(name, RTLD_LAZY);
    call_back = library_function(library, function);
    return library;
}

TEST_ONCE(a_thread_local_pins_and_dumps_name_the_library)
{
    use("thread_local", "call_back");
    CHECK_EQ(stats_during_wait(in_callback).pinned_by_callback, 1);
    CHECK_CONTAINS(dump_during_wait(), "by a callback from libpin_thread_local.so");
}

TEST_ONCE(asking_for_the_thread_pins)
{
    use("identity", "call_back");
    CHECK_EQ(stats_during_wait(in_callback).pinned_by_callback, 1);
}

TEST_ONCE(depending_on_another_library_pins)
{
    use("dependent", "call_back");
    CHECK_EQ(stats_during_wait(in_callback).pinned_by_callback, 1);
}

TEST_ONCE(a_library_without_state_pins_only_under_its_lock)
{
    use("stateless", "call_back");
    CHECK_EQ(pinned(stats_during_wait(in_callback)), 0);
    use("stateless", "call_back_locked");
    CHECK_EQ(stats_during_wait(in_callback).pinned_by_lock, 1);
}

TEST_ONCE(a_library_that_comes_later_is_examined)
{
    CHECK_EQ(pinned(stats_during_wait(wait_here)), 0);
    use("stateless", "call_back");
    CHECK_EQ(pinned(stats_during_wait(in_callback)), 1);
    CHECK_EQ(pinned(stats_during_wait(in_callback)), 0);
}

TEST_ONCE(a_library_can_be_declared_movable)
{
    use("thread_local", "call_back");
    CHECK_EQ(goro_declare_movable("libpin_thread"), 0); /* not up to a dot: another name */
    CHECK_EQ(pinned(stats_during_wait(in_callback)), 1);
    CHECK_EQ(goro_declare_movable("libpin_thread_local"), 0);
    CHECK_EQ(pinned(stats_during_wait(in_callback)), 0);
    use("thread_local", "call_back_locked");
    CHECK_EQ(stats_during_wait(in_callback).pinned_by_lock, 1);
}

TEST_ONCE(a_declaration_may_come_first)
{
    CHECK_EQ(goro_declare_movable("libpin_identity.so"), 0);
    use("identity", "call_back");
    CHECK_EQ(pinned(stats_during_wait(in_callback)), 0);
}

TEST_ONCE(bad_names_are_refused)
{
    char too_long[300] = {0};
    memset(too_long, 'x', sizeof too_long - 1);
    const char *names[] = {NULL, "", "/usr/lib/libssl.so", too_long};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK_EQ(goro_declare_movable(names[i]), -EINVAL);
}

/* The loader mostly puts the next one at the same address. */
TEST_ONCE(what_was_known_of_an_unloaded_library_is_forgotten)
{
    for (int round = 0; round < 2; round++) {
        void *library = use("stateless", "call_back");
        (void)stats_during_wait(in_callback);
        CHECK_EQ(pinned(stats_during_wait(in_callback)), 0);
        CHECK_EQ(dlclose(library), 0);

        library = use("dependent", "call_back");
        (void)stats_during_wait(in_callback);
        CHECK_EQ(pinned(stats_during_wait(in_callback)), 1);
        CHECK_EQ(dlclose(library), 0);
    }
}

static int compare_waiting(UNUSED const void *a, UNUSED const void *b)
{
    wait_here();
    return 0;
}

static void in_qsort(void)
{
    int pair[2] = {0};
    /* Not the sanitizers' qsort, which compares more than once. */
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(&qsort) sort = (__typeof__(&qsort))(uintptr_t)dlsym(libc, "qsort");
    sort(pair, COUNT_OF(pair), sizeof *pair, compare_waiting);
}

TEST_ONCE(libc_pins)
{
    CHECK_EQ(stats_during_wait(in_qsort).pinned_by_callback, 1);
}

static volatile size_t array_size;

/* Frames of many sizes and shapes lie between the wait and the library. */
static NOINLINE void below_variable_frames(int depth)
{
    volatile char array[array_size + (size_t)depth];
    array[0] = 0;
    if (depth)
        below_variable_frames(depth - 1);
    else
        wait_here();
    array[0] = array[0];
}

static NOINLINE void below_realigned_frame(void)
{
    _Alignas(256) volatile char aligned[256];
    volatile char array[array_size];
    aligned[0] = array[0] = 0;
    below_variable_frames(20);
    array[0] = aligned[0];
}

static void below_plain_frames(void)
{
    below_variable_frames(20);
    KEEP_FRAME();
}

static void (*inner)(void);

static void inner_in_callback(void)
{
    call_back(inner);
    KEEP_FRAME();
}

/* The callback's frames stay on the stack, dead, in the arrays of the second call. */
static void inner_after_callback(void)
{
    call_back(goro_yield);
    inner();
    KEEP_FRAME();
}

TEST_ONCE(only_live_frames_count_however_deep)
{
    use("thread_local", "call_back");
    void (*const shapes[])(void) = {below_plain_frames, below_realigned_frame};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        inner = shapes[i];
        for (array_size = 16; array_size <= 1024; array_size *= 8) {
            CHECK_EQ(pinned(stats_during_wait(inner_after_callback)), 0);
            CHECK_EQ(pinned(stats_during_wait(inner_in_callback)), 1);
        }
    }
}

TEST_ONCE(generated_code_pins)
{
#if defined(__x86_64__)
    static const uint8_t code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3}; /* push; call *%rdi; pop; ret */
#else
    /* stp x29, x30, [sp, -16]!; blr x0; ldp x29, x30, [sp], 16; ret */
    static const uint32_t code[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    CHECK_EQ(mprotect(page, 4096, PROT_READ | PROT_EXEC), 0);
    call_back = (void (*)(void (*)(void)))(uintptr_t)page;
    for (int round = 0; round < 2; round++)
        CHECK_EQ(stats_during_wait(in_callback).pinned_by_callback, 1);
}

static void yield_and_sleep(void)
{
    int thread = thread_id();
    for (int round = 0; round < 20; round++) {
        goro_yield();
        goro_sleep(20 * GORO_US);
        CHECK_EQ(thread_id(), thread);
    }
}

static void visit_library(UNUSED void *arg)
{
    for (int round = 0; round < 5; round++) {
        call_back(yield_and_sleep);
        goro_yield();
    }
}

static int visit_library_from_main(UNUSED void *arg)
{
    visit_library(NULL);
    run_goroutines(8, visit_library);
    return 0;
}

TEST(yields_and_sleeps_keep_the_thread)
{
    use("identity", "call_back");
    IN_GOROUTINE(visit_library_from_main);
}
