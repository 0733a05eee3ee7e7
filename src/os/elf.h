/* Reading an executable or library as the loader has mapped it. Nothing here takes a lock; the
 * caller keeps the module loaded, as dl_iterate_phdr does. */
#pragma once

#include "base/compiler.h"

#include <link.h>

typedef struct dl_phdr_info ElfImage;

/* The first segment of that type, or NULL. */
const Elf64_Phdr *elf_segment(const ElfImage *image, uint32_t type);

/* The loaded segment that holds the address, or NULL. */
const Elf64_Phdr *elf_segment_at(const ElfImage *image, uintptr_t address);

/* A word that the loader fills with the address of a named symbol. */
typedef struct ElfImport {
    const char *name;
    const Elf64_Sym *symbol;
    uintptr_t slot;
} ElfImport;

/* Each of these returns whether `matches` held for any, and stops at the first. */
bool elf_any_import(const ElfImage *image,
                    bool (*matches)(const ElfImage *image, const ElfImport *import));
bool elf_any_dependency(const ElfImage *image, bool (*matches)(const char *name));

/* Where the module defines the exported symbol, or 0. */
uintptr_t elf_export(const ElfImage *image, const char *name);

/* glibc lists a module while another thread's dlopen is still relocating it. */
bool elf_is_relocated(const ElfImage *image);
