/* A reader-writer lock after a long run of reads, when its readers are counted per P. */
#include "support.h"

static void read_often(goro_rwmutex *lock)
{
    for (int i = 0; i < 200; i++) {
        goro_rwmutex_rlock(lock);
        goro_rwmutex_runlock(lock);
    }
}

static int read_without_writing_to_the_lock(void *arg UNUSED)
{
    goro_rwmutex lock = {0};
    read_often(&lock);
    goro_rwmutex before = lock;
    goro_rwmutex_rlock(&lock);
    CHECK(memcmp(&before, &lock, sizeof lock) == 0);
    CHECK(!goro_rwmutex_trylock(&lock));
    goro_rwmutex_runlock(&lock);
    CHECK(goro_rwmutex_trylock(&lock));
    return 0;
}

TEST_ONCE(readers_leave_the_locks_own_line_alone)
{
    set_procs(2);
    IN_GOROUTINE(read_without_writing_to_the_lock);
}

static void stop_reading(void *lock)
{
    goro_rwmutex_runlock(lock);
}

TEST(anybody_may_unlock_for_a_reader_and_a_lock_may_be_freed_while_held)
{
    goro_rwmutex lock = {0};
    for (int round = 0; round < 70; round++) {
        read_often(&lock);
        goro_rwmutex_rlock(&lock);
        if (round % 8 == 0) {
            start_peer(stop_reading, &lock);
            join_peers();
        } else {
            lock = (goro_rwmutex){0};
            read_often(&lock);
        }
        CHECK(goro_rwmutex_trylock(&lock));
        goro_rwmutex_unlock(&lock);
    }
}

typedef struct Table {
    goro_rwmutex lock;
    int rounds;
    volatile long first, second;
} Table;

static void mostly_read(void *arg)
{
    Table *table = arg;
    uint64_t random = goro_id() + (uint64_t)thread_id();
    for (int round = 0; round < table->rounds; round++) {
        if (round % 100 == 99) {
            goro_rwmutex_lock(&table->lock);
            table->first++;
            table->second++;
            goro_rwmutex_unlock(&table->lock);
            continue;
        }
        goro_rwmutex_rlock(&table->lock);
        long seen = table->first;
        if (draw(&random, 500) == 0)
            goro_sleep(1); /* it may unlock on another P */
        CHECK_EQ(table->second, seen);
        goro_rwmutex_runlock(&table->lock);
    }
}

TEST(writers_exclude_them_while_ps_come_and_go)
{
    Table table = {.rounds = rounds(40000)};
    start(resizer, NULL);
    start_peers(4, mostly_read, &table);
    join_peers();
    finish_all();
    CHECK(table.first == 4L * (table.rounds / 100) && goro_rwmutex_trylock(&table.lock));
}

static int unlock_once_too_often(void *arg UNUSED)
{
    goro_rwmutex lock = {0};
    read_often(&lock);
    goro_rwmutex_runlock(&lock);
    return 0;
}

static void misuse(void)
{
    set_procs(2);
    IN_GOROUTINE(unlock_once_too_often);
}

TEST_ONCE(a_surplus_unlock_is_still_fatal)
{
    CHECK_FATAL(misuse, "not locked for reading");
}
