/* Entries lie in chunks that double in size, each mapped when it is first needed. An entry is named
 * by an offset: chunk k holds those from FIRST_OFFSET << k to twice that, so 0 is none.
 *
 * Keys are read through volatile pointers, which keeps the compiler from calling memcpy or memcmp:
 * a sanitizer's versions of those are not safe in a signal handler. */
#include "debug/profile/tally.h"

#include "base/hash.h"
#include "os/memory.h"

enum {
    BUCKET_BITS = 15,
    FIRST_OFFSET_BITS = 16,
    FIRST_OFFSET = 1 << FIRST_OFFSET_BITS,
    CHUNKS = 32 - FIRST_OFFSET_BITS
};

struct Tally {
    size_t limit;        /* of the offsets; fixed */
    _Atomic size_t next; /* the first free offset; it orders nothing */
    _Atomic(char *) chunks[CHUNKS];
    _Atomic size_t ends[CHUNKS]; /* where the entries of a full chunk end; for tally_next */
    _Atomic uint32_t buckets[1 << BUCKET_BITS];
};

static unsigned chunk_of(size_t offset)
{
    return 63U - (unsigned)__builtin_clzll(offset >> FIRST_OFFSET_BITS);
}

/* Its first offset too. */
static size_t chunk_size(unsigned chunk)
{
    return (size_t)FIRST_OFFSET << chunk;
}

Tally *tally_new(size_t capacity)
{
    Tally *tally = os_map(sizeof *tally);
    if (tally) {
        tally->limit = FIRST_OFFSET + capacity - sizeof *tally;
        STORE_RELAXED(&tally->next, FIRST_OFFSET);
    }
    return tally;
}

void tally_free(Tally *tally)
{
    if (!tally)
        return;
    for (unsigned chunk = 0; chunk < CHUNKS; chunk++) {
        char *start = LOAD_RELAXED(&tally->chunks[chunk]);
        if (start)
            os_unmap(start, chunk_size(chunk));
    }
    os_unmap(tally, sizeof *tally);
}

static TallyEntry *entry_at(const Tally *tally, size_t offset)
{
    unsigned chunk = chunk_of(offset);
    return (TallyEntry *)(LOAD_RELAXED(&tally->chunks[chunk]) + (offset - chunk_size(chunk)));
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
        size_t i = 0;
        for (; i + sizeof(LooseWord) <= part->size; i += sizeof(LooseWord)) {
            if (*(const volatile LooseWord *)(key + i) != *(const LooseWord *)(part->start + i))
                return false;
        }
        for (; i < part->size; i++) {
            if (key[i] != part->start[i])
                return false;
        }
        key += part->size;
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

/* Relaxed: a fresh mapping holds nothing that needs ordering. */
static bool map_chunk(Tally *tally, unsigned chunk)
{
    if (LOAD_RELAXED(&tally->chunks[chunk]))
        return true;
    char *start = os_map(chunk_size(chunk));
    char *none = NULL;
    if (start &&
        !atomic_compare_exchange_strong_explicit(&tally->chunks[chunk], &none, start,
                                                 memory_order_relaxed, memory_order_relaxed))
        os_unmap(start, chunk_size(chunk));
    return start != NULL;
}

static uint32_t allocate(Tally *tally, size_t size)
{
    for (;;) {
        size_t offset = LOAD_RELAXED(&tally->next);
        if (offset + size > tally->limit)
            return 0;
        unsigned chunk = chunk_of(offset);
        size_t chunk_end = 2 * chunk_size(chunk);
        bool fits = offset + size <= chunk_end;
        if (fits && !map_chunk(tally, chunk))
            return 0;
        if (!atomic_compare_exchange_weak_explicit(&tally->next, &offset,
                                                   fits ? offset + size : chunk_end,
                                                   memory_order_relaxed, memory_order_relaxed))
            continue;
        if (fits)
            return (uint32_t)offset;
        STORE_RELAXED(&tally->ends[chunk], offset);
    }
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
    entry->offset = offset;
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
    size_t offset = entry ? entry->offset + entry_size(entry->key_size) : FIRST_OFFSET;
    while (offset == LOAD_RELAXED(&tally->ends[chunk_of(offset)]))
        offset = 2 * chunk_size(chunk_of(offset));
    return offset < LOAD_RELAXED(&tally->next) ? entry_at(tally, offset) : NULL;
}
