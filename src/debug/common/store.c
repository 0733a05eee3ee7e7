#include "debug/common/store.h"

#include "base/hash.h"
#include "os/memory.h"

#include <string.h>

enum {
    CHUNK_SIZE = 1 << 20,
    BUCKET_BITS = 16,
};

typedef struct Chunk {
    struct Chunk *next;
    size_t size;
} Chunk;

void *store_take(Store *store, size_t size)
{
    size = (size + sizeof(uintptr_t) - 1) / sizeof(uintptr_t) * sizeof(uintptr_t);
    if (!store->chunks || size > store->chunks->size - store->used) {
        size_t chunk_size = sizeof(Chunk) + (size > CHUNK_SIZE ? size : CHUNK_SIZE);
        Chunk *chunk = store->exhausted ? NULL : os_map(chunk_size);
        if (!chunk) {
            store->exhausted = true;
            return NULL;
        }
        *chunk = (Chunk){store->chunks, chunk_size};
        store->chunks = chunk;
        store->used = sizeof(Chunk);
    }
    store->used += size;
    return (char *)store->chunks + store->used - size;
}

const Blob *store_copy(Store *store, const void *bytes, size_t size)
{
    if (size == 0)
        return NULL;
    if (!store->buckets && !(store->buckets = store_take(store, sizeof(Blob *) << BUCKET_BITS)))
        return NULL;
    Blob **bucket = &store->buckets[hash_bucket(hash_bytes(HASH_START, bytes, size), BUCKET_BITS)];
    for (const Blob *blob = *bucket; blob; blob = blob->next) {
        if (blob->size == size && memcmp(blob->words, bytes, size) == 0)
            return blob;
    }
    Blob *blob = store_take(store, sizeof *blob + size + 1);
    if (!blob)
        return NULL;
    blob->next = *bucket;
    blob->size = size;
    memcpy(blob->words, bytes, size);
    return *bucket = blob;
}

void store_free(Store *store)
{
    for (Chunk *chunk = store->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        os_unmap(chunk, chunk->size);
    }
    *store = (Store){0};
}
