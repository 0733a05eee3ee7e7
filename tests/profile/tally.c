#include "debug/profile/tally.h"
#include "test.h"

#include <pthread.h>
#include <string.h>

enum {
    THREADS = 4,
    KEYS = 50000
};

static TallyEntry *entry_for(Tally *tally, uint64_t number)
{
    return tally_entry(tally, &(Bytes){(const char *)&number, sizeof number}, 1);
}

TEST_ONCE(parts_join_into_one_key)
{
    Tally *tally = tally_new(1 << 20);
    TallyEntry *entry = tally_entry(tally, (Bytes[]){{"ab", 2}, {"", 0}, {"c", 1}}, 3);
    CHECK(entry == tally_entry(tally, &(Bytes){"abc", 3}, 1));
    CHECK(entry->key_size == 3 && memcmp(entry->key, "abc", 3) == 0);
    TallyEntry *shorter = tally_entry(tally, &(Bytes){"ab", 2}, 1);
    CHECK(tally_next(tally, NULL) == entry && tally_next(tally, entry) == shorter);
    CHECK(!tally_next(tally, shorter));
    tally_free(tally);
}

TEST_ONCE(a_full_one_still_finds_its_keys)
{
    Tally *tally = tally_new(1 << 20);
    uint64_t count = 0;
    for (TallyEntry *entry; (entry = entry_for(tally, count)); count++)
        entry->amount = count;
    CHECK(count > 10000 && count < (1 << 20) / sizeof(TallyEntry));
    for (uint64_t i = 0; i < count; i++)
        CHECK_EQ(entry_for(tally, i)->amount, i);
    tally_free(tally);
}

TEST_ONCE(a_key_may_be_larger_than_the_first_chunks)
{
    static char large[300 << 10];
    Tally *tally = tally_new(4 << 20);
    TallyEntry *entries[] = {entry_for(tally, 1), NULL, NULL};
    entries[1] = tally_entry(tally, &(Bytes){large, sizeof large}, 1);
    entries[2] = entry_for(tally, 2);
    const TallyEntry *entry = NULL;
    for (int i = 0; i < 3; i++)
        CHECK((entry = tally_next(tally, entry)) && entry == entries[i]);
    CHECK(!tally_next(tally, entry));
    tally_free(tally);
}

static void *count_each_key(void *tally)
{
    for (uint64_t i = 0; i < KEYS; i++)
        entry_for(tally, i)->count++;
    return NULL;
}

TEST_ONCE(threads_lose_no_count)
{
    Tally *tally = tally_new(16 << 20);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, count_each_key, tally), 0);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    static uint64_t counts[KEYS];
    for (const TallyEntry *entry = NULL; (entry = tally_next(tally, entry));) {
        uint64_t key;
        memcpy(&key, entry->key, sizeof key);
        counts[key] += entry->count;
    }
    for (int i = 0; i < KEYS; i++)
        CHECK_EQ(counts[i], THREADS);
    tally_free(tally);
}
