/* What the dynamic loader has mapped. All but os_code_is_goro take its lock, which is recursive. */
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

/* Grows whenever a library is loaded. */
uint64_t os_modules_loaded(void);

/* Calls fn(arg) while no other thread holds the lock. */
void os_with_loader_lock(void (*fn)(void *), void *arg);

bool os_code_is_goro(uintptr_t pc);
