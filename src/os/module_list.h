/* The loader's list of modules, for a report that must not wait for the loader's lock: a goroutine
 * that holds it may be stopped, or be the very one that hangs.
 *
 * While the world is stopped, the reporting thread copies the list as a debugger would read it.
 * From then until it lets go, goro's own searches on that thread use the copy. */
#pragma once

#include "os/elf.h"

typedef int ModuleVisitor(ElfImage *image, size_t size, void *arg);

/* As dl_iterate_phdr, but from the calling thread's copy if it has one. The modules of a copy may
 * have been unloaded since. libbacktrace calls this too; see cmake/stacks.cmake. */
int os_each_module(ModuleVisitor *visit, void *arg);

/* For such a visitor. Never 0; another file or build at the same place has another. */
uint64_t os_module_fingerprint(const ElfImage *image, size_t size);

/* These nest. The outermost release drops the copy. The caller stays on its thread in between. */
void os_modules_hold(void);
void os_modules_release(void);

/* Between those two, while the world is stopped. It does nothing if memory has run out. */
void os_modules_copy(void);
