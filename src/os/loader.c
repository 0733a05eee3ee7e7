#include "os/loader.h"

#include "base/hash.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>

/* The bounds of goro's code, from cmake/prelink.ld. */
INTERNAL const char own_code_begin[], own_code_end[];

bool os_code_is_goro(uintptr_t pc)
{
    return pc >= (uintptr_t)own_code_begin && pc < (uintptr_t)own_code_end;
}

/* The loader gives the executable no name. Its lock guards the buffer. */
static const char *executable_path(void)
{
    static char path[PATH_MAX];
    if (!path[0])
        os_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    return path;
}

static bool holds(const struct dl_phdr_info *object, uintptr_t address)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static void describe_module(const struct dl_phdr_info *object, Module *module)
{
    const char *path = object->dlpi_name[0] ? object->dlpi_name : executable_path();
    size_t length = strnlen(path, sizeof module->path - 1);
    memcpy(module->path, path, length);
    module->path[length] = '\0';
    module->bias = object->dlpi_addr;

    uint64_t hash = hash_bytes(HASH_START ^ module->bias, path, length);
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        hash = hash_bytes(hash, &segment->p_memsz, sizeof segment->p_memsz);
        /* The build id, if it has one, is among the notes. */
        uintptr_t start = module->bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && holds(object, start) &&
            holds(object, start + segment->p_memsz - 1))
            hash = hash_bytes(hash, (const void *)start, segment->p_memsz);
    }
    module->fingerprint = hash | 1;
}

typedef struct ModuleSearch {
    uintptr_t address;
    Module *found;
} ModuleSearch;

static int match_module(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    const ModuleSearch *search = arg;
    if (!holds(object, search->address))
        return 0;
    describe_module(object, search->found);
    return 1;
}

bool os_module_at(uintptr_t address, Module *module)
{
    return dl_iterate_phdr(match_module, &(ModuleSearch){address, module}) != 0;
}

static int read_load_count(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = object->dlpi_adds;
    return 1;
}

uint64_t os_modules_loaded(void)
{
    uint64_t count = 0;
    dl_iterate_phdr(read_load_count, &count);
    return count;
}

typedef struct LockedCall {
    void (*fn)(void *);
    void *arg;
} LockedCall;

static int make_call(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)object;
    (void)size;
    const LockedCall *call = arg;
    call->fn(call->arg);
    return 1;
}

void os_with_loader_lock(void (*fn)(void *), void *arg)
{
    dl_iterate_phdr(make_call, &(LockedCall){fn, arg});
}
