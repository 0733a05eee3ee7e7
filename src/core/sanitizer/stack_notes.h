#pragma once

#include "base/compiler.h"

typedef struct MemorySpan {
    const char *start;
    size_t size;
} MemorySpan;

/* What the sanitizers know of one stack; see sanitizer_stack.c. A goroutine's are those of its
 * innermost stack, and lie in its inline_argument, which no argument uses under a sanitizer. */
typedef struct __attribute__((may_alias)) StackNotes {
    MemorySpan stack; /* a g0's is empty from its departure until the arrival that follows */
    MemorySpan stack_roots;
    MemorySpan fake_roots;
    union {
        void *fake_stack;             /* AddressSanitizer's */
        struct SanitizerFiber *fiber; /* ThreadSanitizer's, for an added stack */
    };
    unsigned valgrind_id;
} StackNotes;
