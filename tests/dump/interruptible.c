/* A dump says how long a call has blocked, and whether its scope can reach it. */
#include "support.h"

#include <pthread.h>

static goro_scope scope;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A lock is never failed, so the goroutine stays blocked after its scope has ended. */
static void block_on_lock(void *arg UNUSED)
{
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_interruptible_begin();
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    goro_interruptible_end();
    (void)goro_scope_end(&scope);
}

TEST_ONCE(the_heading_follows_the_scope)
{
    if (test_is_slow())
        test_skip("sanitizers and emulators run handlers at a time of their own");
    pthread_mutex_lock(&lock);
    spawn_named("caller", block_on_lock, NULL);
    const char *dump = dump_with("\"caller\" [blocked in a syscall, ");
    while (!strstr(dump, "s, interruptible, on thread "))
        dump = dump_now();
    goro_scope_cancel(&scope);
    CHECK_CONTAINS(dump_with("s, interruptible, scope ended"),
                   "\"caller\" [blocked in a syscall, ");
    pthread_mutex_unlock(&lock);
    AWAIT(goro_count() == 0);
}
