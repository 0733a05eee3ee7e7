/* FNV-1a, taking a word at a time where it can. It calls nothing, so it suits signal handlers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* Eight bytes at any address. */
typedef uint64_t __attribute__((may_alias, aligned(1))) LooseWord;

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    size_t i = 0;
    for (; i + sizeof(LooseWord) <= size; i += sizeof(LooseWord)) {
        hash = (hash ^ *(const LooseWord *)((const char *)bytes + i)) * UINT64_C(0x100000001b3);
        hash ^= hash >> 32; /* a product carries only upward */
    }
    for (; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* An index of that many bits. The multiplication lets the last byte reach them. */
static inline size_t hash_bucket(uint64_t hash, unsigned bits)
{
    return (size_t)(hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
