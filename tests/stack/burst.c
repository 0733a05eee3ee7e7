/* Memory goes back to the kernel once the goroutines that used it have ended. */
#include "support.h"

enum {
    MEMBERS_MAX = 2000,
    SURVIVOR_PERIOD = 50
};
#define DEPTH (32 * KIB)

typedef struct Member {
    uintptr_t deep_page; /* one that it has written to */
    goro_wg release;
} Member;

static Member members[MEMBERS_MAX];
static goro_wg parked;

static void take_part(void *arg)
{
    Member *member = arg;
    volatile uintptr_t belongings[2 * KIB];
    for (size_t i = 0; i < 2 * KIB; i += 64)
        belongings[i] = (uintptr_t)member + i;
    use_stack(DEPTH, NULL);
    member->deep_page = (HERE() - DEPTH) & ~((uintptr_t)getpagesize() - 1);
    CHECK(is_resident(member->deep_page));
    goro_wg_done(&parked);

    goro_wg_wait(&member->release);
    for (size_t i = 0; i < 2 * KIB; i += 64)
        CHECK_EQ(belongings[i], (uintptr_t)member + i);
    CHECK(would_fault(HERE() - DEFAULT_STACK - (size_t)getpagesize()));
}

static void start_member(Member *member)
{
    goro_wg_add(&member->release, 1);
    goro_wg_add(&parked, 1);
    CHECK_EQ(goro_go(take_part, member), 0);
}

static long start_burst(void)
{
    long count = test_scaled(MEMBERS_MAX);
    for (long i = 0; i < count; i++)
        start_member(&members[i]);
    goro_wg_wait(&parked);
    return count;
}

static void release_all(long count)
{
    for (long i = 0; i < count; i++)
        goro_wg_done(&members[i].release);
    while (goro_count() > 0)
        usleep(1000);
}

/* Whatever is mapped there later, such as a new thread's stack, may keep a few resident. The test's
 * time limit catches pages that never go. */
static void await_release_of_pages(long count, long kept)
{
    for (long resident = count; resident > kept + count / 20; usleep(20000)) {
        resident = 0;
        for (long i = 0; i < count; i++)
            resident += is_resident(members[i].deep_page);
    }
}

static long status_kib(const char *key)
{
    return read_number("/proc/self/status", key);
}

TEST(pages_tables_and_address_space_go_back)
{
    long count = start_burst();
    long mapped = status_kib("VmSize:");
    long tables = status_kib("VmPTE:");
    release_all(count);
    await_release_of_pages(count, 0);
    if (test_is_slow())
        return; /* the totals are mostly the tool's own */
    long stacks_kib = count * (long)(DEFAULT_STACK / KIB);
    long tables_kib = stacks_kib / (getpagesize() / 8);
    while (status_kib("VmSize:") > mapped - stacks_kib * 9 / 10 ||
           status_kib("VmPTE:") > tables - tables_kib * 9 / 10)
        usleep(20000);
}

TEST(survivors_keep_their_data_and_reused_slots_get_guards)
{
    long count = start_burst();
    for (long i = 0; i < count; i++) {
        if (i % SURVIVOR_PERIOD)
            goro_wg_done(&members[i].release);
    }
    await_release_of_pages(count, count / SURVIVOR_PERIOD);
    for (long i = 0; i < count; i++) {
        if (i % SURVIVOR_PERIOD)
            start_member(&members[i]);
    }
    goro_wg_wait(&parked);
    release_all(count);
}

static atomic_bool finished;

static void churn(void *unused UNUSED)
{
    if (!finished) {
        goro_sleep(GORO_MS);
        CHECK_EQ(goro_go(churn, NULL), 0);
    }
}

TEST(pages_go_back_while_other_goroutines_come_and_go)
{
    CHECK_EQ(goro_go(churn, NULL), 0);
    long count = start_burst();
    for (long i = 0; i < count; i++)
        goro_wg_done(&members[i].release);
    await_release_of_pages(count, 8);
    finished = true;
    release_all(0);
}
