#pragma once

#include "base/compiler.h"

/* A loaded segment, as /proc/self/maps would show it. */
typedef struct CodeSegment {
    uintptr_t start;
    uintptr_t limit;
    uint64_t file_offset;
    char build_id[2 * 64 + 1]; /* of its file, in hexadecimal; empty if it has none */
} CodeSegment;

/* Finds the segment that holds the address. It takes the loader's lock. */
bool os_code_segment_at(uintptr_t address, CodeSegment *segment);
