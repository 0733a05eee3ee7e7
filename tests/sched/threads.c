/* Threads stay few, retire when they are not needed, and sleep when there is nothing to do. */
#include "support.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

static int most_threads_until(const atomic_int *count, int goal)
{
    int most = 0;
    do {
        block_for(2 * GORO_MS);
        int now = thread_count();
        most = now > most ? now : most;
    } while (*count < goal);
    printf("at most %d threads\n", most);
    return most;
}

static atomic_int jobs_done;

/* Longer than a slice and the tick that ends it, so every job is preempted. */
static void long_job(void *arg UNUSED)
{
    burn(20 * GORO_MS);
    jobs_done++;
}

TEST_ALONE(three_hundred_long_jobs_need_few_threads)
{
    set_procs(2);
    int jobs = test_is_slow() ? 60 : 300;
    start_many(jobs, long_job);
    CHECK_OP(most_threads_until(&jobs_done, jobs), <=, test_is_slow() ? 50 : 128);
    join_all();
    CHECK_OP(stats_now().preemptions, >=, jobs / 2);
}

static atomic_int spinners_begun;

static void begin_spinning(void *arg)
{
    spinners_begun++;
    spinner(arg);
}

TEST_ALONE(a_hundred_migrating_spinners_need_few_threads)
{
    test_needs_migration();
    set_procs(2);
    int spinners = test_is_slow() ? 30 : 100;
    for (int i = 0; i < spinners; i++)
        start_with(begin_spinning, NULL, GORO_MIGRATE);
    CHECK_OP(most_threads_until(&spinners_begun, spinners), <=, 12);
    finish_all();
}

enum {
    BURST = 30
};
static pthread_barrier_t barrier;

static void meet(void *arg UNUSED)
{
    pthread_barrier_wait(&barrier);
}

static void need_many_threads(void)
{
    CHECK_EQ(pthread_barrier_init(&barrier, NULL, BURST), 0);
    start_many(BURST, meet);
    join_all();
    CHECK_EQ(pthread_barrier_destroy(&barrier), 0);
    CHECK_OP(thread_count(), >, BURST);
    CHECK_OP(stats_now().threads, >=, BURST);
}

TEST_ONCE(idle_threads_are_reused)
{
    set_procs(2);
    for (int burst = 0; burst < 4; burst++)
        need_many_threads();
    CHECK_OP(thread_count(), <, 2 * BURST);
}

/* The spawner wakes several times meanwhile, to return memory. */
TEST_ONCE(a_long_world_stop_adds_no_threads_but_the_spare)
{
    set_procs(2);
    start(begin_spinning, NULL);
    AWAIT(spinners_begun == 1 && stats_now().threads >= 2);
    goro_stop_world();
    int before = thread_count();
    start(spinner, NULL);
    block_for(900 * GORO_MS);
    int after = thread_count();
    goro_start_world();
    finish_all();
    CHECK_OP(after, <=, before + 2); /* one may have been on its way already */
}

/* Threads that were there before goro: this one, and a sanitizer's or an emulator's. */
static long foreign[8];
static size_t foreign_count;

static long next_thread(DIR *threads)
{
    for (const struct dirent *entry; (entry = readdir(threads));) {
        if (entry->d_name[0] != '.')
            return strtol(entry->d_name, NULL, 10);
    }
    return 0;
}

static void *do_nothing(void *arg)
{
    return arg;
}

static void note_foreign_threads(void)
{
    pthread_t first; /* ThreadSanitizer starts its own thread with the program's first */
    CHECK_EQ(pthread_create(&first, NULL, do_nothing, NULL), 0);
    CHECK_EQ(pthread_join(first, NULL), 0);
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (long id; foreign_count < COUNT_OF(foreign) && (id = next_thread(threads));)
        foreign[foreign_count++] = id;
    closedir(threads);
}

/* How often goro's threads have left a CPU; negative while one of them is awake. */
static long context_switches(void)
{
    long total = 0;
    bool awake = false;
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (long id; (id = next_thread(threads));) {
        bool ours = true;
        for (size_t i = 0; i < foreign_count; i++)
            ours &= foreign[i] != id;
        if (ours) {
            awake |= !thread_sleeps((int)id);
            total += thread_status((int)id, "\nvoluntary_ctxt_switches:") +
                     thread_status((int)id, "\nnonvoluntary_ctxt_switches:");
        }
    }
    closedir(threads);
    return awake ? -1 : total;
}

/* Allows the runtime three seconds to settle, and then wants no wake-up for `duration`. */
static void check_silence(int64_t duration)
{
    int64_t settled_by = goro_now() + 3 * GORO_SEC;
    int64_t silent_since = goro_now();
    for (long last = -1; goro_now() - silent_since < duration; block_for(20 * GORO_MS)) {
        long switches = context_switches();
        if (switches < 0 || switches != last) {
            silent_since = goro_now();
            CHECK_OP(silent_since, <, settled_by);
        }
        last = switches;
    }
}

static void sleep_an_hour(void *arg UNUSED)
{
    goro_sleep(3600 * GORO_SEC);
}

TEST(an_idle_runtime_makes_no_wake_ups)
{
    note_foreign_threads();
    CHECK_EQ(goro_go(sleep_an_hour, NULL), 0);
    start_many(goro_maxprocs(0) + 1, spinner);
    start(ticker, NULL);
    AWAIT(stats_now().preemptions > 0);
    finish_all();
    check_silence(300 * GORO_MS);
}

static long sleeps_of_all_threads(void)
{
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

/* One thread wakes for the tick, and sysmon looks once. On a busy machine it may look while the
 * tick is still being served, and then looks again; so the best ticks count. */
static void count_wakes_for_ticks(void *arg UNUSED)
{
    goro_timer *slow = goro_ticker_new(25 * GORO_MS);
    CHECK(slow);
    long before = 0;
    for (int tick = 0, quiet_ticks = 0; quiet_ticks < 8; tick++) {
        CHECK_OP(tick, <, 200);
        CHECK_EQ(goro_chan_recv(goro_timer_chan(slow), NULL), 0);
        long now = sleeps_of_all_threads();
        quiet_ticks += now - before <= 2;
        before = now;
    }
    goro_timer_free(slow);
}

TEST(an_idle_ticker_wakes_two_threads_a_tick)
{
    if (test_is_slow())
        test_skip("a tick must be served within a millisecond");
    start(count_wakes_for_ticks, NULL);
    join_all();
}

TEST_ONCE(idle_threads_retire_and_then_all_is_silent)
{
    set_procs(2);
    note_foreign_threads();
    need_many_threads();
    while (thread_count() - (int)foreign_count > 6)
        block_for(100 * GORO_MS);
    check_silence(1500 * GORO_MS);
    CHECK_OP(stats_now().threads, <=, 7);
    need_many_threads();
}
