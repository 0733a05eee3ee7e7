#include "os/wrap.h"

#include "base/fatal.h"
#include "os/syscall.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* Both are written only by constructors. */
static Wrapper *wrappers SURVIVES_FORK;
static bool some_are_bypassed SURVIVES_FORK;

static AnyFunction *look_up(void *scope, const char *name)
{
    int saved_errno = errno;
    AnyFunction *function = (AnyFunction *)(uintptr_t)dlsym(scope, name);
    if (!function)
        (void)dlerror(); /* or the program would take this error for its own */
    errno = saved_errno;
    return function;
}

AnyFunction *wrapper_resolve(Wrapper *wrapper)
{
    AnyFunction *next = wrapper->linked ? wrapper->linked : look_up(RTLD_NEXT, wrapper->name);
    if (!next) /* libc comes before goro */
        next = look_up(RTLD_DEFAULT, wrapper->name);
    if (next == wrapper->own) /* this libc has no such function */
        next = NULL;
    STORE_RELAXED(&wrapper->next, next);
    return next;
}

/* In a constructor, so that no later call needs the loader's lock. */
void wrapper_register(Wrapper *wrapper)
{
    AnyFunction *next = wrapper_next(wrapper);
    if (!next)
        return;
    wrapper->first = wrapper->linked ? wrapper->linked : look_up(RTLD_DEFAULT, wrapper->name);
    wrapper->link = wrappers;
    wrappers = wrapper;
    some_are_bypassed |= wrapper->first == next;
}

static void write_slot(const ElfImage *image, uintptr_t slot, AnyFunction *function)
{
    /* The loader has made the whole pages of this segment read-only. */
    const Elf64_Phdr *relro = elf_segment(image, PT_GNU_RELRO);
    uintptr_t page_size = getauxval(AT_PAGESZ);
    uintptr_t page = slot & -page_size;
    uintptr_t start = relro ? image->dlpi_addr + relro->p_vaddr : 0;
    bool read_only =
        relro && page >= (start & -page_size) && page < ((start + relro->p_memsz) & -page_size);
    if (read_only && os_syscall(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0) {
        WARN_ONCE("cannot see the calls to libc from \"%s\": its imports are sealed",
                  image->dlpi_name);
        return;
    }
    STORE_RELAXED((_Atomic(AnyFunction *) *)slot, function);
    if (read_only)
        os_syscall(SYS_mprotect, page, page_size, PROT_READ);
}

static bool rebind(const ElfImage *image, const ElfImport *import)
{
    /* One with a value is defined here, or is a stub that stands for the function everywhere. */
    if (import->symbol->st_value)
        return false;
    const Wrapper *wrapper = wrappers;
    while (wrapper && strcmp(wrapper->name, import->name) != 0)
        wrapper = wrapper->link;
    const Elf64_Phdr *segment = wrapper ? elf_segment_at(image, import->slot) : NULL;
    if (!segment || !(segment->p_flags & PF_W) || import->slot % sizeof(uintptr_t) != 0)
        return false;
    AnyFunction *target = LOAD_RELAXED((_Atomic(AnyFunction *) *)import->slot);
    if (target != wrapper->own && elf_segment_at(image, (uintptr_t)target))
        target = wrapper->first; /* it is bound lazily, and has not been called */
    if (target == LOAD_RELAXED(&wrapper->next))
        write_slot(image, import->slot, wrapper->own);
    return false;
}

bool wrappers_may_be_bypassed(void)
{
    return some_are_bypassed;
}

void wrappers_reach(const ElfImage *image)
{
    if (some_are_bypassed)
        (void)elf_any_import(image, rebind);
}
