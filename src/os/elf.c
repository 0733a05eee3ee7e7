#include "os/elf.h"

#include <dlfcn.h>
#include <string.h>

const Elf64_Phdr *elf_segment(const ElfImage *image, uint32_t type)
{
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        if (image->dlpi_phdr[i].p_type == type)
            return &image->dlpi_phdr[i];
    }
    return NULL;
}

const Elf64_Phdr *elf_segment_at(const ElfImage *image, uintptr_t address)
{
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &image->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - image->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

static const Elf64_Dyn *dynamic_entries(const ElfImage *image)
{
    static const Elf64_Dyn none = {.d_tag = DT_NULL};
    const Elf64_Phdr *segment = elf_segment(image, PT_DYNAMIC);
    return segment ? (const Elf64_Dyn *)(image->dlpi_addr + segment->p_vaddr) : &none;
}

static uint64_t dynamic_value(const ElfImage *image, int64_t tag)
{
    for (const Elf64_Dyn *entry = dynamic_entries(image); entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* glibc relocates these entries in place; musl and the vDSO leave them as offsets. */
static const void *dynamic_table(const ElfImage *image, int64_t tag)
{
    uintptr_t address = dynamic_value(image, tag);
    if (address && !elf_segment_at(image, address))
        address += image->dlpi_addr;
    return (const void *)address;
}

bool elf_any_import(const ElfImage *image,
                    bool (*matches)(const ElfImage *image, const ElfImport *import))
{
    const Elf64_Sym *symbols = dynamic_table(image, DT_SYMTAB);
    const char *names = dynamic_table(image, DT_STRTAB);
    /* DT_RELACOUNT relocations come first that name no symbol, and they are the bulk. */
    const struct {
        const Elf64_Rela *relocations;
        size_t first, size;
    } tables[] = {
        {dynamic_table(image, DT_JMPREL), 0, dynamic_value(image, DT_PLTRELSZ)},
        {dynamic_table(image, DT_RELA), dynamic_value(image, DT_RELACOUNT),
         dynamic_value(image, DT_RELASZ)},
    };
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        if (!tables[t].relocations)
            continue;
        for (size_t i = tables[t].first; i < tables[t].size / sizeof(Elf64_Rela); i++) {
            const Elf64_Rela *relocation = &tables[t].relocations[i];
            if (ELF64_R_SYM(relocation->r_info) == STN_UNDEF)
                continue;
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
            ElfImport import = {names + symbol->st_name, symbol,
                                image->dlpi_addr + relocation->r_offset};
            if (matches(image, &import))
                return true;
        }
    }
    return false;
}

bool elf_any_dependency(const ElfImage *image, bool (*matches)(const char *name))
{
    const char *names = dynamic_table(image, DT_STRTAB);
    for (const Elf64_Dyn *entry = dynamic_entries(image); entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED && matches(names + entry->d_un.d_val))
            return true;
    }
    return false;
}

/* The start of DT_GNU_HASH. The filter's words, the buckets and the chains follow. */
typedef struct GnuHash {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
} GnuHash;

uintptr_t elf_export(const ElfImage *image, const char *name)
{
    const GnuHash *table = dynamic_table(image, DT_GNU_HASH);
    if (!table || table->bucket_count == 0)
        return 0;
    const Elf64_Sym *symbols = dynamic_table(image, DT_SYMTAB);
    const char *names = dynamic_table(image, DT_STRTAB);
    const uint32_t *buckets = (const uint32_t *)(table + 1) + 2 * (size_t)table->filter_words;
    const uint32_t *chains = buckets + table->bucket_count;

    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    for (uint32_t i = buckets[hash % table->bucket_count]; i != STN_UNDEF; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return image->dlpi_addr + symbols[i].st_value;
        if (chains[i - table->first_symbol] & 1) /* the chain's last */
            break;
    }
    return 0;
}

bool elf_is_relocated(const ElfImage *image)
{
#ifdef DLFO_STRUCT_HAS_EH_DBASE
    const Elf64_Phdr *segment = elf_segment(image, PT_DYNAMIC);
    struct dl_find_object found;
    return !segment || _dl_find_object((void *)(image->dlpi_addr + segment->p_vaddr), &found) == 0;
#else
    (void)image;
    return true;
#endif
}
