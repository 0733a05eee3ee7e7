/* Until the runtime has made its reserve of threads, switches take a slower path. Under callgrind
 * that lasts for a varying part of the workload, so this has the threads made before main. */
#include <goro.h>

#include <stdlib.h>

enum {
    THREADS = 8 /* more than one P and the reserve need */
};

static goro_wg pinned;

static void hold_thread(void *unused)
{
    (void)unused;
    goro_lock_thread();
    goro_wg_done(&pinned);
    goro_wg_wait(&pinned);
    goro_unlock_thread();
}

__attribute__((constructor)) static void make_threads(void)
{
    goro_wg holders = {0};
    goro_wg_add(&pinned, THREADS);
    for (int i = 0; i < THREADS; i++) {
        if (goro_wg_go(&holders, hold_thread, NULL) != 0)
            abort();
    }
    goro_wg_wait(&holders);
}
