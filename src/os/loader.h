/* What the dynamic loader has mapped. All but os_code_is_goro take its lock, which is recursive,
 * unless the caller has a copy of its list (os/module_list.h). */
#pragma once

#include "base/compiler.h"

#include <limits.h>

typedef struct Module {
    char path[PATH_MAX];  /* a copy, since the module may be unloaded at any time */
    uintptr_t bias;       /* an address less this is the one that addr2line takes */
    uint64_t fingerprint; /* never 0; another file or build at the same place has another */
} Module;

/* Finds the executable or library that holds the address. */
bool os_module_at(uintptr_t address, Module *module);

/* Changes whenever the set of modules does. */
uint64_t os_modules_loaded(void);

bool os_code_is_goro(uintptr_t pc);
