/* From a program counter to functions, files and lines, by libbacktrace. */
#pragma once

#include "base/compiler.h"

/* The strings last as long as the process. They come from files, so they may hold any bytes. */
typedef struct Symbol {
    const char *function; /* or NULL; a C++ name is mangled */
    const char *file;     /* or NULL */
    int line;             /* or 0 */
} Symbol;

enum {
    SYMBOLS_PER_PC = 16 /* enough for all but the deepest inlining */
};

/* Describes a PC of debug/common/unwind.h: the innermost inlined function first, and the function
 * that holds the code last. Returns how many it stored: 0 if nothing is known, as always in a build
 * without libbacktrace; then os_module_at (os/loader.h) gives what addr2line needs.
 *
 * It does not call malloc or change errno. The first call reads every module's debugging
 * information, which can take a second; each takes the loader's lock and tens of KiB of stack
 * (see os/spare_stack.h). Not inside the runtime, unless the process is dying. */
size_t symbols_at(uintptr_t pc, Symbol symbols[SYMBOLS_PER_PC]);

/* The name of the static variable that holds the address, or NULL. The same cautions apply. */
const char *symbols_variable_at(uintptr_t address);
