/* What the tests of stacks share. They use only the public API. */
#pragma once

#include "common.h"
#include "probe.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define DEFAULT_STACK (256 * KIB)
#define ADVICE_GUARD_INSTALL 102

/* Runs fn as a goroutine, and waits for it. */
void run_with(void (*fn)(void *), void *arg, goro_attr attr);

/* Whether the caller's stack, of that size, has a guard below it. */
bool own_stack_is_guarded(size_t size);

/* Writes to `size` bytes of stack, in small frames, and calls at_bottom from there if it is not
 * NULL. */
void use_stack(size_t size, void (*at_bottom)(void));

/* Recurses without end, calling each_level if it is not NULL. */
void overflow_stack(void (*each_level)(void));

/* Whether the kernel has guard markers (Linux 6.13). */
bool have_guard_markers(void);

/* Makes the kernel answer MADV_GUARD_INSTALL as those before 6.13 do. */
void forgo_guard_markers(void);

/* Takes every mapping that the process has left, and gives them back. */
void hoard_mappings(void);
void free_hoard(void);

bool is_resident(uintptr_t address);

/* Whether the byte below the caller's stack faults. */
bool guard_is_below_caller(void);

size_t stack_bytes_in_use(void);

/* A dump of all goroutines. Each call overwrites the last one's. */
const char *dump_text(void);

/* Whether some root holds ~hidden. The caller thus need not hold that value itself. */
bool roots_hold_complement_of(uintptr_t hidden);
