#include "os/sanitizer/tsan_thread.h"

#include "base/fatal.h"
#include "os/syscall.h"

#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/uio.h>

typedef struct ThreadFibers {
    SanitizerFiber *runtime;
    SanitizerFiber *caller; /* while on `runtime` */
} ThreadFibers;

static _Thread_local ThreadFibers fibers SIGNAL_SAFE_TLS;

/* Only their addresses matter. */
static const uint64_t world_edges[2];
#define RUNTIME_ENTRIES (&world_edges[0])
#define WORLD_STARTS (&world_edges[1])

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;

static void switch_to(SanitizerFiber *fiber)
{
    tsan_switch_fiber(fiber, TSAN_SWITCH_WITHOUT_EDGE);
}

/* Goroutines take turns at a thread's errno and other thread-locals, which is no race. */
static int share_thread_locals(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; object->dlpi_tls_data && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_TLS)
            tsan_allow_races(__FILE__, __LINE__, object->dlpi_tls_data, segment->p_memsz,
                             "thread-local storage");
    }
    return 0;
}

void tsan_thread_begin(void)
{
    tsan_ignore_accesses(__FILE__, __LINE__);
    fibers.runtime = tsan_current_fiber();
    dl_iterate_phdr(share_thread_locals, NULL);
}

void tsan_thread_end(void)
{
    /* The destructors of thread-locals follow the goroutines that used them. */
    tsan_acquire(RUNTIME_ENTRIES);
    fibers = (ThreadFibers){0};
    tsan_heed_accesses(__FILE__, __LINE__);
}

/* A later destructor may call goro again; this one then runs again too. */
static void drop_runtime_fiber(void *fiber)
{
    SanitizerFiber *own = tsan_current_fiber();
    switch_to(fiber);
    tsan_heed_accesses(__FILE__, __LINE__);
    switch_to(own);
    fibers = (ThreadFibers){0};
    tsan_destroy_fiber(fiber);
}

static void create_exit_key(void)
{
    REQUIRE(pthread_key_create(&exit_key, drop_runtime_fiber) == 0);
}

/* For a plain thread. */
static void make_runtime_fiber(void)
{
    SanitizerFiber *own = tsan_current_fiber();
    fibers.runtime = tsan_create_fiber(0);
    tsan_name_fiber(fibers.runtime, "goro");
    switch_to(fibers.runtime);
    tsan_ignore_accesses(__FILE__, __LINE__);
    pthread_once(&exit_key_once, create_exit_key);
    REQUIRE(pthread_setspecific(exit_key, fibers.runtime) == 0);
    switch_to(own);
}

/* These are not inlined, since a goroutine's callers may have changed threads. */

NOINLINE SanitizerFiber *tsan_enter_runtime(void)
{
    if (!fibers.runtime)
        make_runtime_fiber();
    SanitizerFiber *fiber = tsan_current_fiber();
    tsan_release(RUNTIME_ENTRIES);
    switch_to(fibers.runtime);
    fibers.caller = fiber;
    return fiber;
}

NOINLINE void tsan_leave_runtime(SanitizerFiber *fiber)
{
    switch_to(fiber);
    tsan_acquire(WORLD_STARTS);
}

NOINLINE bool tsan_runs_program(void)
{
    return fibers.runtime && tsan_current_fiber() != fibers.runtime;
}

NOINLINE void tsan_abandon_fiber(void)
{
    switch_to(fibers.runtime);
    fibers.caller = NULL;
}

NOINLINE SanitizerFiber *tsan_caller(void)
{
    SanitizerFiber *fiber = tsan_current_fiber();
    return fiber == fibers.runtime ? fibers.caller : fiber;
}

NOINLINE SanitizerFiber *tsan_swap_caller(SanitizerFiber *fiber)
{
    SanitizerFiber *previous = fibers.caller;
    fibers.caller = fiber;
    return previous;
}

void tsan_apply(SanitizerFiber *fiber, void (*operation)(const void *), const void *address)
{
    SanitizerFiber *current = tsan_current_fiber();
    if (fiber == current) {
        operation(address);
    } else if (fiber) {
        switch_to(fiber);
        operation(address);
        switch_to(current);
    }
}

void tsan_world_stopped(void)
{
    tsan_apply(tsan_caller(), tsan_acquire, RUNTIME_ENTRIES);
}

void tsan_world_started(void)
{
    tsan_apply(tsan_caller(), tsan_release, WORLD_STARTS);
}

void tsan_renew_stack(char *low, const char *top)
{
    size_t size = (size_t)(top - low);
    /* Through libc, for its interceptor. The flags and advice are os_stack_map's, so that the
     * kernel joins the mapping to its neighbours again. */
    if (mmap(low, size, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0) != low)
        fatal("cannot map a stack afresh for ThreadSanitizer; raise vm.max_map_count");
    os_syscall(SYS_madvise, low, size, MADV_NOHUGEPAGE);
}

/* Only the interceptors reach that edge. With no buffers, the kernel does nothing to the file. */
void tsan_touch_descriptor(int fd, bool sending)
{
    struct iovec unused = {0};
    int saved_errno = errno;
    tsan_ignore_accesses(__FILE__, __LINE__); /* a close may legally race with a waiter */
    (void)!(sending ? writev(fd, &unused, 0) : readv(fd, &unused, 0));
    tsan_heed_accesses(__FILE__, __LINE__);
    errno = saved_errno;
}

void tsan_forget_descriptor(int fd)
{
    tsan_ignore_accesses(__FILE__, __LINE__); /* as above */
    tsan_note_close(fd);
    tsan_heed_accesses(__FILE__, __LINE__);
}
