/* The child of a fork made in a goroutine goes on as a plain thread, on the goroutine's stack and
 * inside GC_do_blocking. Neither Boehm nor goro would stop it or scan it, so it gets no
 * collections.
 */
#include "glue.h"

#include <goro/gc.h>

#include <pthread.h>
#include <unistd.h>

enum {
    QUIET_GROWTH = 64 << 20 /* more than a child needs on its way to exec or exit */
};

/* Under Boehm's allocation lock. */
static size_t warn_above;
static GC_on_heap_resize_proc earlier_listener;

static void GC_CALLBACK on_heap_resize(GC_word size)
{
    static const char warning[] = "goro: nothing is collected in the child of a fork made in a "
                                  "goroutine; fork from a plain thread\n";
    if (size > warn_above) {
        warn_above = SIZE_MAX;
        (void)!write(STDERR_FILENO, warning, sizeof warning - 1);
    }
    if (earlier_listener)
        earlier_listener(size);
}

static void in_child(void)
{
    if (!goro_gc_runs_goroutines() || warn_above)
        return;
    GC_disable();
    warn_above = GC_get_heap_size() + GC_get_unmapped_bytes() + QUIET_GROWTH;
    earlier_listener = GC_get_on_heap_resize();
    GC_set_on_heap_resize(on_heap_resize);
}

void goro_gc_watch_forks(void)
{
    if (pthread_atfork(NULL, NULL, in_child) != 0)
        GC_abort_on_oom();
}
