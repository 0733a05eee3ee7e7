/* Code that calls goro knows that a wait may change threads. Any other module is judged by what it
 * could use to tell threads apart. Its locks do not count here: held_locks.c sees those. */
#include "sched/run/module_kind.h"

#include "base/fork.h"
#include "os/memory.h"
#include "sched/run/exceptions.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

typedef struct Declared {
    struct Declared *next;
    char name[NAME_MAX + 1];
} Declared;

/* It only grows. */
static _Atomic(Declared *) declared SURVIVES_FORK;

/* Whether the file is `name`, or that followed by a dot and more, as libssl.so.3 is "libssl". */
static bool is_named(const char *path, const char *name)
{
    const char *file = path;
    for (const char *c = path; *c; c++)
        file = *c == '/' ? c + 1 : file;
    while (*name && *name == *file)
        name++, file++;
    return !*name && (!*file || *file == '.');
}

static bool is_declared(const char *path)
{
    /* Partner: the CAS in module_declare_movable. */
    for (const Declared *entry = atomic_load_explicit(&declared, memory_order_seq_cst); entry;
         entry = entry->next) {
        if (is_named(path, entry->name))
            return true;
    }
    return false;
}

int module_declare_movable(const char *name)
{
    if (!name || !name[0] || strnlen(name, NAME_MAX + 1) > NAME_MAX || strchr(name, '/'))
        return -EINVAL;
    if (is_declared(name))
        return 0;
    Declared *entry = os_map(sizeof *entry);
    if (!entry)
        return -ENOMEM;
    memcpy(entry->name, name, strlen(name) + 1);
    entry->next = LOAD_RELAXED(&declared);
    while (!atomic_compare_exchange_weak_explicit(&declared, &entry->next, entry,
                                                  memory_order_seq_cst, memory_order_relaxed)) {
    }
    return 0;
}

static bool is_goro_call(const ElfImage *image, const ElfImport *import)
{
    (void)image;
    return strncmp(import->name, "goro_", strlen("goro_")) == 0;
}

static bool tells_threads_apart(const ElfImage *image, const ElfImport *import)
{
    (void)image;
    static const char *const calls[] = {
        "pthread_self",
        "pthread_getspecific",
        "pthread_setspecific",
        "thrd_current",
        "tss_get",
        "tss_set",
        "gettid",
        "syscall",
        "uselocale",
        "__uselocale",
        "pthread_sigmask",
        "__pthread_register_cancel",
        "_pthread_cleanup_push",
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (strcmp(import->name, calls[i]) == 0)
            return true;
    }
    return ELF64_ST_TYPE(import->symbol->st_info) == STT_TLS;
}

/* It may keep the state for its user, as libcrypto does for libssl. */
static bool is_another_library(const char *file)
{
    static const char *const toolchain[] = {
        "libc",     "libm",    "libdl",     "librt",           "libpthread",
        "libgcc_s", "libc++",  "libc++abi", "libstdc++",       "libatomic",
        "libasan",  "libtsan", "libubsan",  "ld-linux-x86-64", "ld-linux-aarch64",
    };
    for (size_t i = 0; i < COUNT_OF(toolchain); i++) {
        if (is_named(file, toolchain[i]))
            return false;
    }
    return true;
}

static bool has_per_thread_state(const ElfImage *image)
{
    bool is_libc = elf_segment_at(image, (uintptr_t)dl_iterate_phdr); /* musl has no PT_TLS */
    bool is_program = elf_segment(image, PT_INTERP);
    return is_libc || elf_segment(image, PT_TLS) || elf_any_import(image, tells_threads_apart) ||
           (!is_program && elf_any_dependency(image, is_another_library));
}

static bool is_cxx_personality(const ElfImage *image, const ElfImport *import)
{
    (void)image;
    return strcmp(import->name, "__gxx_personality_v0") == 0;
}

static bool is_other_personality(const ElfImage *image, const ElfImport *import)
{
    if (!is_cxx_personality(image, import))
        return false;
    uintptr_t target = *(const uintptr_t *)import->slot;
    bool is_unbound = import->symbol->st_shndx == SHN_UNDEF && elf_segment_at(image, target);
    return !is_unbound && target != exceptions_personality();
}

static bool holds_goro(const ElfImage *image)
{
    return elf_segment_at(image, (uintptr_t)module_kind);
}

bool module_calls_goro(const ElfImage *image)
{
    return holds_goro(image) || elf_any_import(image, is_goro_call);
}

CodeKind module_kind(const ElfImage *image)
{
    if (holds_goro(image))
        return CODE_MOVABLE;
    bool trusted = is_declared(image->dlpi_name);
    if (!trusted && !module_calls_goro(image) && has_per_thread_state(image))
        return CODE_PER_THREAD;
    if (!elf_any_import(image, is_cxx_personality))
        return CODE_MOVABLE;
    if (!trusted && elf_any_import(image, is_other_personality))
        return CODE_OTHER_CXX;
    return exceptions_came_late() ? CODE_LATE_CXX : CODE_MOVABLE;
}
