/* Entries are named by their offset from the table's start, so 0 is none. Keys are read through
 * volatile pointers, which keeps the compiler from calling memcpy or memcmp: a sanitizer's versions
 * of those are not safe in a signal handler. */
#include "debug/profile/tally.h"

#include "base/hash.h"
#include "os/memory.h"

enum {
    BUCKET_BITS = 15
};

struct Tally {
    size_t capacity;     /* fixed */
    _Atomic size_t used; /* orders nothing */
    _Atomic uint32_t buckets[1 << BUCKET_BITS];
};

Tally *tally_new(size_t capacity)
{
    Tally *tally = os_map(capacity);
    if (tally) {
        tally->capacity = capacity;
        STORE_RELAXED(&tally->used, sizeof *tally);
    }
    return tally;
}

void tally_free(Tally *tally)
{
    if (tally)
        os_unmap(tally, tally->capacity);
}

static TallyEntry *entry_at(const Tally *tally, size_t offset)
{
    return (TallyEntry *)((char *)tally + offset);
}

static size_t entry_size(size_t key_size)
{
    size_t alignment = _Alignof(TallyEntry);
    return sizeof(TallyEntry) + (key_size + alignment - 1) / alignment * alignment;
}

static size_t bucket_of(const Bytes *parts, size_t part_count)
{
    uint64_t hash = HASH_START;
    for (const Bytes *part = parts; part < parts + part_count; part++)
        hash = hash_bytes(hash, part->start, part->size);
    return hash_bucket(hash, BUCKET_BITS);
}

static bool has_key(const TallyEntry *entry, const Bytes *parts, size_t part_count)
{
    const volatile char *key = entry->key;
    for (const Bytes *part = parts; part < parts + part_count; part++) {
        for (size_t i = 0; i < part->size; i++) {
            if (*key++ != part->start[i])
                return false;
        }
    }
    return true;
}

static void copy_key(TallyEntry *entry, const Bytes *parts, size_t part_count)
{
    volatile char *key = entry->key;
    for (const Bytes *part = parts; part < parts + part_count; part++) {
        for (size_t i = 0; i < part->size; i++)
            *key++ = part->start[i];
    }
}

static uint32_t allocate(Tally *tally, size_t size)
{
    size_t used = LOAD_RELAXED(&tally->used);
    do {
        if (size > tally->capacity - used)
            return 0;
    } while (!atomic_compare_exchange_weak_explicit(&tally->used, &used, used + size,
                                                    memory_order_relaxed, memory_order_relaxed));
    return (uint32_t)used;
}

TallyEntry *tally_entry(Tally *tally, const Bytes *parts, size_t part_count)
{
    size_t key_size = 0;
    for (size_t i = 0; i < part_count; i++)
        key_size += parts[i].size;
    _Atomic uint32_t *bucket = &tally->buckets[bucket_of(parts, part_count)];
    /* Acquire: pairs with the CAS below, of this entry and of every earlier one in the bucket. */
    uint32_t first = LOAD_ACQUIRE(bucket);
    for (uint32_t offset = first; offset; offset = entry_at(tally, offset)->next) {
        TallyEntry *entry = entry_at(tally, offset);
        if (entry->key_size == key_size && has_key(entry, parts, part_count))
            return entry;
    }

    uint32_t offset = allocate(tally, entry_size(key_size));
    if (!offset)
        return NULL;
    TallyEntry *entry = entry_at(tally, offset);
    entry->key_size = (uint32_t)key_size;
    copy_key(entry, parts, part_count);
    do {
        entry->next = first;
    } while (!atomic_compare_exchange_weak_explicit(bucket, &first, offset, memory_order_release,
                                                    memory_order_relaxed));
    return entry;
}

const TallyEntry *tally_next(const Tally *tally, const TallyEntry *entry)
{
    size_t offset = sizeof *tally;
    if (entry)
        offset = (size_t)((const char *)entry - (const char *)tally) + entry_size(entry->key_size);
    return offset < LOAD_RELAXED(&tally->used) ? entry_at(tally, offset) : NULL;
}
