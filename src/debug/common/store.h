/* Memory for a report, straight from the kernel, since a stopped goroutine may hold malloc's lock.
 */
#pragma once

#include "base/compiler.h"

/* A copy of some bytes. A store holds each content once, so equal blobs have equal addresses. */
typedef struct Blob {
    struct Blob *next; /* in its bucket */
    size_t size;
    uintptr_t words[]; /* the bytes, and a zero after them */
} Blob;

/* Zeroed is empty. */
typedef struct Store {
    struct Chunk *chunks;
    size_t used; /* of the first chunk */
    Blob **buckets;
    bool exhausted; /* some call has failed */
} Store;

/* Zeroed memory that lasts until store_free, or NULL. */
void *store_take(Store *store, size_t size);

/* NULL if size is 0, or memory has run out. */
const Blob *store_copy(Store *store, const void *bytes, size_t size);

void store_free(Store *store);

static inline const char *blob_string(const Blob *blob)
{
    return blob ? (const char *)blob->words : NULL;
}

static inline size_t blob_word_count(const Blob *blob)
{
    return blob ? blob->size / sizeof blob->words[0] : 0;
}
