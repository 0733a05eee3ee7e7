#include "sched/run/modules.h"

#include "base/fork.h"
#include "core/sanitizer/sanitizer.h"
#include "os/clock.h"
#include "os/memory.h"
#include "os/wrap.h"
#include "sched/run/callbacks.h"
#include "sched/run/exceptions.h"
#include "sched/run/gate.h"
#include "sched/run/held_locks.h"

#include <goro/libraries.h>

#include <dlfcn.h>
#include <errno.h>

struct ModuleTable {
    size_t capacity;
    size_t count; /* above the capacity while the table is being sized */
    CodeRange ranges[];
};

enum {
    FIRST_CAPACITY = 128
};

SURVIVES_FORK static _Atomic bool started;
static _Atomic bool stale; /* a wait has met unknown code since the last listing began */

/* Whoever sets `listing` may list the modules, and use `current`. */
static _Atomic bool listing;
SURVIVES_FORK static ModuleTable *current;

static size_t table_size(size_t capacity)
{
    return sizeof(ModuleTable) + capacity * sizeof(CodeRange);
}

static void free_table(ModuleTable *table)
{
    if (table)
        os_unmap(table, table_size(table->capacity));
}

const CodeRange *modules_find(const ModuleTable *table, uintptr_t address)
{
    for (size_t i = 0; table && i < table->count; i++) {
        if (address - table->ranges[i].start < table->ranges[i].size)
            return &table->ranges[i];
    }
    return NULL;
}

static int note_runtime(ElfImage *image, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (elf_is_relocated(image))
        exceptions_consider_runtime(image);
    return 0;
}

static int add_module(ElfImage *image, size_t size, void *arg)
{
    (void)size;
    ModuleTable *table = arg;
    if (!elf_is_relocated(image))
        return 0;
    wrappers_reach(image);
    CodeKind kind = module_kind(image);
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &image->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (table->count < table->capacity)
            table->ranges[table->count] =
                (CodeRange){image->dlpi_addr + segment->p_vaddr, segment->p_memsz, kind, *image};
        table->count++;
    }
    return 0;
}

/* NULL if there is no memory: then all code is unknown, and the next wait asks again. */
static ModuleTable *list_modules(void)
{
    dl_iterate_phdr(note_runtime, NULL);
    for (size_t capacity = FIRST_CAPACITY;;) {
        ModuleTable *table = os_map(table_size(capacity));
        if (!table)
            return NULL;
        table->capacity = capacity;
        dl_iterate_phdr(add_module, table);
        if (table->count <= capacity)
            return table;
        capacity = 2 * table->count;
        free_table(table);
    }
}

static bool same_modules(const ModuleTable *a, const ModuleTable *b)
{
    if (!a || !b || a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const CodeRange *x = &a->ranges[i], *y = &b->ranges[i];
        if (x->start != y->start || x->size != y->size || x->kind != y->kind)
            return false;
    }
    return true;
}

static void begin_listing(void)
{
    /* Acquire: pairs with end_listing. */
    while (atomic_exchange_explicit(&listing, true, memory_order_acquire))
        os_sleep(50 * MICROSECOND);
}

static void end_listing(void)
{
    STORE_RELEASE(&listing, false);
}

static void ask_every_thread(void)
{
    for (Machine *m = machine_first(); m; m = m->all_next)
        machine_request(m, REQUEST_MODULES);
}

/* Returns the old table. A goroutine must not be preempted while it holds the lock of the sites. A
 * plain thread cannot be, and should not become one of goro's because it has called dlclose. */
static ModuleTable *install(ModuleTable *table)
{
    current = table;
    Machine *m = machine_current();
    if (!m || LOAD_RELAXED(&m->current) == &m->g0)
        return callbacks_use_modules(table);
    Goroutine *self = runtime_enter_unseen();
    ModuleTable *old = callbacks_use_modules(table);
    runtime_leave_unseen(self);
    return old;
}

/* Unless *forced, it acts only if the table is stale, and keeps what has been learnt if nothing has
 * changed: generated code stays unknown, and must not ask again and again. */
static int refresh_under_loader_lock(ElfImage *first, size_t size, void *forced)
{
    (void)first;
    (void)size;
    bool always = *(const bool *)forced;
    begin_listing(); /* musl's loader lock excludes nobody here */
    if (atomic_exchange_explicit(&stale, false, memory_order_relaxed) || always) {
        bool had_runtime = exceptions_came_late();
        ModuleTable *table = list_modules();
        /* Before any goroutine can take its exceptions to a thread that knows nothing of them. */
        if (exceptions_came_late() != had_runtime)
            ask_every_thread();
        free_table(always || !same_modules(table, current) ? install(table) : table);
    }
    end_listing();
    return 1;
}

static _Thread_local bool refreshing; /* install leaves the runtime, and may be asked again */

static void refresh(bool always)
{
    int saved_errno = errno;
    refreshing = true;
    held_locks_enter(); /* the loader's */
    sanitizer_ignore_begin();
    dl_iterate_phdr(refresh_under_loader_lock, &always);
    sanitizer_ignore_end();
    refreshing = false;
    errno = saved_errno;
    held_locks_leave();
}

/* The child of a fork goes on with its parent's table: glibc leaves the loader's lock as it was,
 * and a thread that is gone may hold it. Returns false if there is no such table. */
static bool use_parents_table(void)
{
    begin_listing();
    bool found = current != NULL;
    if (found)
        (void)callbacks_use_modules(current);
    end_listing();
    return found;
}

void modules_setup(void)
{
    /* Partner: modules_changed, after a declaration. One of the two listings sees that. */
    if (!atomic_exchange_explicit(&started, true, memory_order_seq_cst) || !use_parents_table())
        refresh(true);
}

bool modules_are_stale(void)
{
    return LOAD_RELAXED(&stale) || LOAD_RELAXED(&listing);
}

void modules_note_unknown_code(void)
{
    STORE_RELAXED(&stale, true);
    ask_every_thread();
}

void modules_catch_up(void)
{
    Machine *m = machine_current();
    /* It may have stopped the world, and with it the holder of the loader's lock or malloc's. */
    if (LOAD_RELAXED(&m->preempt_off) || refreshing)
        return;
    machine_clear_request(m, REQUEST_MODULES);
    if (modules_are_stale())
        refresh(false);
    int saved_errno = errno;
    exceptions_catch_up(m);
    errno = saved_errno;
}

static void modules_changed(void)
{
    if (atomic_load_explicit(&started, memory_order_seq_cst))
        refresh(true);
}

int goro_declare_movable(const char *library)
{
    int error = module_declare_movable(library);
    if (!error)
        modules_changed();
    return error;
}

/* The C++ runtime that threads' records point into must stay. dlopen is looked up, since a static
 * glibc warns whoever links it. */
static void hold_late_runtime(void)
{
    Dl_info runtime;
    if (!exceptions_came_late() || !dladdr((const void *)exceptions_personality(), &runtime))
        return;
    void *(*open)(const char *, int) =
        (void *(*)(const char *, int))(uintptr_t)dlsym(RTLD_DEFAULT, "dlopen");
    if (open)
        (void)open(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

/* Another library may be loaded where this one was, with other frames at the same addresses. */
LIBC_WRAPPER(int, dlclose, void *handle)
{
    hold_late_runtime();
    int result = WRAPPED(dlclose)(handle);
    modules_changed();
    return result;
}
