/* The executable and its libraries, as a wait needs to know them.
 *
 * Listing them takes the loader's lock, which a suspended thread may hold, so it cannot be done
 * inside the runtime. A wait reads a table instead. One that meets code outside the table stays on
 * its thread, which is always right, and has the next thread to leave the runtime make a new table.
 */
#pragma once

#include "sched/run/module_kind.h"

typedef struct ModuleTable ModuleTable;

/* One executable segment. */
typedef struct CodeRange {
    uintptr_t start;
    size_t size;
    CodeKind kind;
    ElfImage module;
} CodeRange;

/* Makes the first table, while the runtime starts. */
void modules_setup(void);

/* The answer to REQUEST_MODULES, just after the calling thread has left the runtime. */
COLD void modules_catch_up(void);

/* NULL if the table has none at the address. */
const CodeRange *modules_find(const ModuleTable *table, uintptr_t address);

/* Whether the table is known to be out of date. */
bool modules_are_stale(void);

/* Inside the runtime, on meeting code that is not in the table. */
void modules_note_unknown_code(void);
