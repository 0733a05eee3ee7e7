#include "os/loader.h"

#include "os/module_list.h"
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

/* The loader gives the executable no name. Threads that race here write the same bytes. */
static const char *executable_path(void)
{
    static char path[PATH_MAX];
    if (!path[0])
        os_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    return path;
}

static void describe_module(const ElfImage *object, size_t size, Module *module)
{
    const char *path = object->dlpi_name[0] ? object->dlpi_name : executable_path();
    size_t length = strnlen(path, sizeof module->path - 1);
    memcpy(module->path, path, length);
    module->path[length] = '\0';
    module->bias = object->dlpi_addr;
    module->fingerprint = os_module_fingerprint(object, size);
}

typedef struct ModuleSearch {
    uintptr_t address;
    Module *found;
} ModuleSearch;

static int match_module(struct dl_phdr_info *object, size_t size, void *arg)
{
    const ModuleSearch *search = arg;
    if (!elf_segment_at(object, search->address))
        return 0;
    describe_module(object, size, search->found);
    return 1;
}

bool os_module_at(uintptr_t address, Module *module)
{
    return os_each_module(match_module, &(ModuleSearch){address, module}) != 0;
}

static int add_fingerprint(ElfImage *object, size_t size, void *sum)
{
    *(uint64_t *)sum += os_module_fingerprint(object, size);
    return 0;
}

uint64_t os_modules_loaded(void)
{
    uint64_t sum = 0;
    os_each_module(add_fingerprint, &sum);
    return sum;
}
