/* See beside_go.sh. Either runtime hangs here if the other has taken its signal. */
#include "common.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static void (*collect)(void);
static atomic_long progress;

static void load_go(void)
{
    void *library = dlopen(getenv("GO_LIBRARY"), RTLD_NOW);
    CHECK(library);
    void *symbol = dlsym(library, "Collect");
    CHECK(symbol);
    memcpy(&collect, &symbol, sizeof collect);
    collect();
}

static void spin(void *arg UNUSED)
{
    for (;;)
        progress++;
}

static void use_both(void)
{
    CHECK_EQ(goro_go(spin, NULL), 0);
    AWAIT(progress > 0);
    goro_stop_world();
    goro_start_world();
    collect();
}

TEST_ONCE(go_first)
{
    load_go();
    use_both();
}

TEST_ONCE(goro_first)
{
    goro_sleep(GORO_US);
    load_go();
    use_both();
}
