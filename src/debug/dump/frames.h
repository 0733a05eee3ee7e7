/* Printing code addresses and stacks. All of it reads symbols; see debug/common/symbols.h. */
#pragma once

#include "debug/common/text.h"

/* "function at file:line"; where that is not known, the module and the offset for addr2line. */
void print_place(Text *text, uintptr_t pc);

typedef enum FrameDetail {
    PUBLIC_FRAMES, /* of goro's own functions, only the API's */
    ALL_FRAMES,
} FrameDetail;

/* A line for each function, inlined ones included. Recursion is folded, and a very deep stack loses
 * its middle. */
void print_frames(Text *text, const uintptr_t *pcs, size_t depth, FrameDetail detail);

/* Whether the outermost frame is in the function that begins at `entry`, as far as can be told. A
 * tail call leaves no frame. */
bool frames_end_in(const uintptr_t *pcs, size_t depth, uintptr_t entry);
