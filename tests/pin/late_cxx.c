/* A C program, into which plugins bring C++ once goro is running. */
#include "support.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

static bool (*rethrows_its_own)(long id);
static void (*call_back)(void (*)(void));

static void catch_and_wait(void *id)
{
    for (int round = 0; round < 5; round++)
        CHECK(rethrows_its_own((long)id));
}

static void in_catch_block(void)
{
    call_back(wait_here);
}

static void *try_plugin(const char *name, int flags)
{
    (void)stats_during_wait(wait_here);
    void *plugin = load_library(name, RTLD_LAZY | flags);
    rethrows_its_own = (bool (*)(long))(uintptr_t)dlsym(plugin, "rethrows_its_own");
    call_back = library_function(plugin, "call_back");
    run_goroutines(16, catch_and_wait);
    return plugin;
}

TEST(exceptions_follow_their_goroutine)
{
    try_plugin("catching", RTLD_LOCAL);
    CHECK_EQ(pinned(stats_during_wait(in_catch_block)), 0);
}

TEST_ONCE(and_go_on_doing_so_in_the_child_of_a_fork)
{
    if (test_is_slow())
        test_skip("an emulator may let no thread start in the child of a fork");
    try_plugin("catching", RTLD_LOCAL);
    pid_t child = fork();
    if (child == 0) {
        run_goroutines(16, catch_and_wait);
        _exit(pinned(stats_during_wait(in_catch_block)) != 0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

TEST_ONCE(so_they_do_from_a_global_plugin)
{
    try_plugin("catching", RTLD_GLOBAL);
}

TEST(a_second_runtime_keeps_the_thread)
{
    try_plugin("catching", RTLD_LOCAL);
    try_plugin("catching_alone", RTLD_LOCAL);
    CHECK_EQ(stats_during_wait(in_catch_block).pinned_by_callback, 1);
}

TEST_ONCE(the_runtime_outlives_its_plugin)
{
    CHECK_EQ(dlclose(try_plugin("catching_alone", RTLD_LOCAL)), 0);
    try_plugin("catching", RTLD_LOCAL);
}
