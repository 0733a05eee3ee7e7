/* A table from strings of bytes to counters. It only grows.
 * Any number of threads and signal handlers may use it at once: it takes no lock and no malloc.
 * Two that add the same new key at the same moment may each get an entry. */
#pragma once

#include "base/compiler.h"

typedef struct Tally Tally;

typedef struct Bytes {
    const char *start;
    size_t size;
} Bytes;

/* The counters order nothing; the rest is fixed once the entry can be found. */
typedef struct TallyEntry {
    _Atomic uint64_t count;
    _Atomic uint64_t amount;
    uint32_t offset; /* its own */
    uint32_t next;   /* in its bucket */
    uint32_t key_size;
    _Alignas(uint64_t) char key[];
} TallyEntry;

/* It may grow to `capacity` bytes, from 129 KiB to 2 GiB. NULL if there is no memory. */
Tally *tally_new(size_t capacity);
void tally_free(Tally *tally);

/* The entry whose key is these parts joined, added with counters of 0 if need be. NULL if there is
 * no room. */
TallyEntry *tally_entry(Tally *tally, const Bytes *parts, size_t part_count);

/* Once nobody adds: the entry after `entry`, or after NULL the first, or NULL at the end. */
const TallyEntry *tally_next(const Tally *tally, const TallyEntry *entry);
