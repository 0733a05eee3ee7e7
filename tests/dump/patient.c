/* A program for installed.sh to examine: with one P, it gets a goroutine into each state, dumps
 * them, and calls `ready`. */
#include <goro.h>

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static volatile int pool; /* goro has one of this name too */
static goro_chan *orders, *bell;
static bool crashes;

static __attribute__((noinline)) void await_order(int table)
{
    volatile int order = table * 111;
    goro_chan_recv(orders, NULL); /* the wait */
    pool += order;
}

static void waiter(void *table)
{
    await_order(*(int *)table);
    pool++;
}

static void cook(void *arg)
{
    (void)arg;
    for (;;)
        pool++;
}

static void dishwasher(void *marked)
{
    if (marked)
        goro_block_begin();
    for (;;)
        pause();
}

static void cashier(void *arg)
{
    (void)arg;
    goro_lock_thread();
    goro_sleep(GORO_FOREVER);
    pool++;
}

static void porter(void *arg)
{
    (void)arg;
    goro_chan_recv(bell, NULL);
    pool++;
}

static void cellar(void *arg)
{
    (void)arg;
    goro_chan_recv(orders, NULL);
    pool++;
}

static void stairs(goro_generator *generator, void *arg)
{
    (void)generator;
    goro_call_with_stack(1 << 20, cellar, arg);
    pool++;
}

/* It waits on a third stack. The second is made first, so that the three lie in no order. */
static goro_generator *steps;

static void sommelier(void *arg)
{
    goro_generator_next(steps, arg);
    pool++;
}

/* A goroutine that a plain thread wakes always has G_TIMED in its state. */
static void *ring(void *arg)
{
    goro_chan_close(bell);
    return arg;
}

static int tables[] = {2, 3};

static const struct {
    const char *name;
    void (*function)(void *);
    void *arg;
    unsigned flags;
    const char *state;
} staff[] = {
    {"first", waiter, &tables[0], 0, "chan receive"},
    {"sec\"ond\n\xff", waiter, &tables[1], 0, "chan receive"},
    {"cook", cook, NULL, 0, "preempted"},
    {"migrant", cook, NULL, GORO_MIGRATE, "runnable"},
    {"unmarked", dishwasher, NULL, 0, "blocked in a syscall"},
    {"marked", dishwasher, tables, 0, "in a blocking call"},
    {"pinned", cashier, NULL, 0, "sleep"},
    {"woken", porter, NULL, 0, "chan receive"},
    {"deep", sommelier, NULL, 0, "chan receive"},
};
enum {
    STAFF = sizeof staff / sizeof *staff
};

static void count_if_in_place(const goro_info *info, void *count)
{
    for (size_t i = 0; info->name && i < STAFF; i++) {
        const char *state = staff[i].state;
        /* In a static program nothing migrates. */
        if (staff[i].flags && !getauxval(AT_BASE))
            state = "preempted";
        *(int *)count += strcmp(info->name, staff[i].name) == 0 && strcmp(info->state, state) == 0;
    }
}

static void stop_world_when_all_are_in_place(void)
{
    for (;;) {
        goro_yield();
        goro_stop_world();
        int count = 0;
        goro_list_goroutines(count_if_in_place, &count);
        if (count == STAFF)
            return;
        goro_start_world();
    }
}

static __attribute__((noinline)) void ready(void)
{
    if (crashes)
        __builtin_trap();
    __asm__ volatile("" ::: "memory");
}

static int run(void *arg)
{
    (void)arg;
    orders = goro_chan_new(0, 0);
    bell = goro_chan_new(0, 0);
    steps = goro_generator_new(stairs, NULL, 0, 32 << 10);
    for (size_t i = 0; i < STAFF; i++)
        goro_spawn(staff[i].function, staff[i].arg,
                   &(goro_attr){.name = staff[i].name, .flags = staff[i].flags});
    (void)raise(SIGURG);
    stop_world_when_all_are_in_place();
    pthread_t ringer;
    if (pthread_create(&ringer, NULL, ring, NULL) != 0 || pthread_join(ringer, NULL) != 0)
        return 1;
    goro_spawn(cook, NULL, &(goro_attr){.name = "late"});
    int error = goro_dump(STDOUT_FILENO);
    ready();
    goro_start_world();
    return error;
}

int main(int argc, char **argv)
{
    crashes = argc > 1 && strcmp(argv[1], "crash") == 0;
    return goro_main(run, NULL);
}
