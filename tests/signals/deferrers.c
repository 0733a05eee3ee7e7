/* A world stop ends however goroutines defer it, or else says who keeps it waiting. */
#include "support.h"

#include <pthread.h>

enum {
    CROWD = 6
};

static goro_wg group;
static atomic_bool finishing;
static atomic_int inside;
static atomic_long entries;

static void enter_section(void)
{
    goro_preempt_disable();
    inside++;
    entries++;
}

static void leave_section(void)
{
    inside--;
    goro_preempt_enable();
}

static void stop_among(void (*first)(void *), void (*second)(void *))
{
    for (int i = 0; i < CROWD; i++) {
        CHECK_EQ(goro_wg_go(&group, first, NULL), 0);
        CHECK_EQ(goro_wg_go(&group, second, NULL), 0);
    }
    for (int round = 0; round < 3; round++) {
        long seen = entries;
        AWAIT(entries > seen + CROWD);
        goro_stop_world();
        CHECK_EQ(inside, 0);
        goro_start_world();
    }
    finishing = true;
    goro_wg_wait(&group);
}

/* It stays until another has come in or a while has passed, so there is never a gap by chance. */
static void relay(void *arg UNUSED)
{
    while (!finishing) {
        enter_section();
        long mine = entries;
        for (int naps = 0; naps < 5 && (naps == 0 || entries == mine); naps++)
            goro_sleep(GORO_MS);
        leave_section();
    }
}

TEST(ends_among_sections_that_always_overlap)
{
    stop_among(relay, relay);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_inside_section(void *arg UNUSED)
{
    while (!finishing) {
        enter_section();
        CHECK_EQ(pthread_mutex_lock(&mutex), 0);
        CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
        leave_section();
        goro_sleep(100 * GORO_US);
    }
}

static void section_inside_lock(void *arg UNUSED)
{
    while (!finishing) {
        CHECK_EQ(pthread_mutex_lock(&mutex), 0);
        block_for(500 * GORO_US);
        enter_section();
        leave_section();
        CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
        goro_sleep(100 * GORO_US);
    }
}

TEST(ends_when_one_kept_out_holds_what_a_deferrer_needs)
{
    stop_among(lock_inside_section, section_inside_lock);
}

static goro_mutex heap;

static void park_in_section(void *arg UNUSED)
{
    enter_section();
    goro_mutex_lock(&heap);
}

static void block_in_section(void *arg UNUSED)
{
    enter_section();
    CHECK_EQ(pthread_mutex_lock(&mutex), 0);
}

static void (*deferrer)(void *);

static int stop_holding_its_lock(void *arg UNUSED)
{
    goro_mutex_lock(&heap);
    CHECK_EQ(pthread_mutex_lock(&mutex), 0);
    CHECK_EQ(goro_go(deferrer, NULL), 0);
    AWAIT(inside);
    goro_stop_world();
    goro_start_world();
    return 0;
}

static void stop_in_goroutine(void)
{
    IN_GOROUTINE(stop_holding_its_lock);
}

static void stop_on_thread(void)
{
    stop_holding_its_lock(NULL);
}

TEST_ONCE(one_that_never_can_is_a_deadlock)
{
    test_needs_deadlock_reports();
    deferrer = park_in_section;
    const char *report = CHECK_FATAL(stop_in_goroutine, "deadlock: goro_stop_world waits for goro");
    CHECK_CONTAINS(report, "] to call goro_preempt_enable");
    deferrer = block_in_section;
    CHECK_FATAL(stop_on_thread, "waits for goroutine 1 [blocked]");
}

static int warnings[2];

static void leave_once_warned_of(void *arg UNUSED)
{
    char line[256] = "";
    enter_section();
    CHECK_OP(read(warnings[0], line, sizeof line - 1), >, 0);
    CHECK_EQ(dup2(STDOUT_FILENO, STDERR_FILENO), STDERR_FILENO);
    CHECK_CONTAINS(line, "possible deadlock: goro_stop_world has waited");
    CHECK_CONTAINS(line, "for goroutine 1 [");
    leave_section();
}

TEST_ONCE(one_that_still_might_gets_a_warning)
{
    CHECK_EQ(pipe(warnings), 0);
    CHECK_EQ(dup2(warnings[1], STDERR_FILENO), STDERR_FILENO);
    CHECK_EQ(goro_wg_go(&group, leave_once_warned_of, NULL), 0);
    AWAIT(inside);
    goro_stop_world();
    CHECK_EQ(inside, 0);
    goro_start_world();
    goro_wg_wait(&group);
}
