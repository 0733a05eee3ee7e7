#include "os/sanitizer/tsan_signal.h"

#include "arch/signal_context.h"
#include "arch/system_call.h"
#include "base/fatal.h"
#include "os/disposition.h"
#include "os/kernel_file.h"
#include "os/sanitizer/tsan_thread.h"
#include "os/signal.h"
#include "os/syscall.h"

#include <link.h>
#include <sys/auxv.h>

/* Clang links ThreadSanitizer ahead of the program's code, and this is its last function. */
void last_of_static_tsan(void) WEAK_SYMBOL("__sigsetjmp");
/* Inside libgoro.so, the plain name is goro's own wrapper, which would go straight to libc. */
int tsan_sigaction(int number, const struct sigaction *action, struct sigaction *old)
    WEAK_SYMBOL("__interceptor_sigaction");
/* Reports call it. */
void cxx_demangler(void) WEAK_SYMBOL("__cxa_demangle");

enum {
    MISSES_BEFORE_STEPPING = 4,
    MOST_STEPS = 200, /* enough for the check of one access */
};

typedef struct CodeRange {
    uintptr_t begin;
    uintptr_t end;
} CodeRange;

typedef enum Library {
    LIBRARY_TSAN,
    LIBRARY_LIBC,
    LIBRARY_LOADER,
    LIBRARY_VDSO,
    LIBRARY_CXX,
    LIBRARY_COUNT
} Library;

/* These three are fixed before the handler is installed. */
static CodeRange libraries[LIBRARY_COUNT];
static SignalHandler *own_handler;
static SignalHandler *tsan_handler;

/* Only the thread and its signal handlers use it. */
static _Thread_local volatile struct {
    bool at_safe_point;
    bool in_long_transfer;
    unsigned misses; /* signals in a row that found it at an unsafe point */
    unsigned steps_left;
    int code; /* of the signal that began the steps */
} this_thread SIGNAL_SAFE_TLS;

static bool contains(CodeRange range, uintptr_t address)
{
    return address >= range.begin && address < range.end;
}

static CodeRange extent_of(const struct dl_phdr_info *object)
{
    CodeRange extent = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        extent.begin = start < extent.begin ? start : extent.begin;
        extent.end = start + segment->p_memsz;
    }
    return extent;
}

static int locate_libraries(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    const uintptr_t landmarks[LIBRARY_COUNT] = {
        [LIBRARY_TSAN] = (uintptr_t)tsan_acquire, [LIBRARY_LIBC] = (uintptr_t)getauxval,
        [LIBRARY_LOADER] = getauxval(AT_BASE),    [LIBRARY_VDSO] = getauxval(AT_SYSINFO_EHDR),
        [LIBRARY_CXX] = (uintptr_t)cxx_demangler,
    };
    CodeRange extent = extent_of(object);
    bool is_program = contains(extent, getauxval(AT_ENTRY));
    for (size_t i = 0; !is_program && i < LIBRARY_COUNT; i++) {
        if (contains(extent, landmarks[i]))
            libraries[i] = extent;
    }
    if (is_program && contains(extent, (uintptr_t)last_of_static_tsan))
        libraries[LIBRARY_TSAN] = (CodeRange){extent.begin, (uintptr_t)last_of_static_tsan};
    return 0;
}

static bool is_blocked_in_call(const ucontext_t *context)
{
    return context_is_before_call(context) || this_thread.in_long_transfer ||
           (context_call_result(context) == -EINTR && context_is_after_call(context));
}

/* ThreadSanitizer's own system calls bypass libc, so a thread that is blocked there is not its. */
static bool may_hold_locks(const ucontext_t *context)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        if (contains(libraries[i], signal_context_pc(context)))
            return i != LIBRARY_LIBC || !is_blocked_in_call(context);
    }
    return false;
}

/* ThreadSanitizer calls this with signals blocked, and unblocks them straight after. */
static void resend(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    this_thread.at_safe_point = true;
    os_signal_again(info);
}

#if defined(__x86_64__)

#define TRAP_FLAG 0x100

/* Not a system call, which might block SIGTRAP or pass the flag to a new thread. */
static bool may_step(const ucontext_t *context)
{
    return contains(libraries[LIBRARY_TSAN], signal_context_pc(context)) &&
           !context_is_before_call(context);
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    if (info->si_code != TRAP_TRACE) {
        os_signal_restore_default(number);
        os_signal_again(info);
        return;
    }
    if (may_step(context) && this_thread.steps_left > 0) {
        this_thread.steps_left--;
        return;
    }
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    /* It arrives as this handler returns. */
    info->si_signo = SIGURG;
    info->si_code = this_thread.code;
    if (!may_hold_locks(context))
        os_signal_again(info);
}

/* A debugger would keep each trap for itself. Not strstr, which ThreadSanitizer intercepts. */
static bool may_be_debugged(void)
{
    static const char untraced[] = "\nTracerPid:\t0";
    char status[512];
    int length = kernel_file_read("/proc/self/status", status, sizeof status);
    size_t matched = 0;
    for (int i = 0; i < length && untraced[matched]; i++)
        matched = status[i] == untraced[matched] ? matched + 1 : status[i] == '\n';
    return untraced[matched] != '\0';
}

static void step_out(const siginfo_t *info, ucontext_t *context)
{
    if (!may_step(context) || (os_signal_interrupted_mask(context) & SIGNAL_BIT(SIGTRAP)) ||
        may_be_debugged() || !os_signal_take_if_unused(SIGTRAP, on_trap))
        return;
    this_thread.code = info->si_code;
    this_thread.steps_left = MOST_STEPS;
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

#else

/* Only a debugger can make an AArch64 thread step. */
static void step_out(const siginfo_t *info, ucontext_t *context)
{
    (void)info, (void)context;
}

#endif

static void on_signal(int number, siginfo_t *info, void *context)
{
    bool safe = this_thread.at_safe_point || !may_hold_locks(context);
    this_thread.at_safe_point = this_thread.in_long_transfer = false;
    this_thread.misses = safe ? 0 : this_thread.misses + 1;
    if (!tsan_runs_program()) {
        if (safe)
            own_handler(number, info, context);
    } else if (safe) {
        SanitizerFiber *caller = tsan_swap_caller(NULL);
        SanitizerFiber *fiber = tsan_enter_runtime();
        own_handler(number, info, context);
        tsan_leave_runtime(fiber);
        (void)tsan_swap_caller(caller);
    } else {
        tsan_handler(number, info, context);
        if (this_thread.misses >= MISSES_BEFORE_STEPPING)
            step_out(info, context);
    }
}

void tsan_signal_note_long_transfer(void)
{
    this_thread.in_long_transfer = true;
}

SignalHandler *tsan_signal_wrap(SignalHandler *handler)
{
    dl_iterate_phdr(locate_libraries, NULL);
    Disposition programs = os_disposition(SIGURG);
    struct sigaction action = {.sa_sigaction = resend, .sa_flags = SA_SIGINFO | SA_RESTART};
    REQUIRE(tsan_sigaction && tsan_sigaction(SIGURG, &action, NULL) == 0);
    own_handler = handler;
    tsan_handler = os_disposition(SIGURG).handler.with_info;
    REQUIRE(tsan_handler != resend);
    /* A handler of the program's was known only to ThreadSanitizer, and has just been replaced. */
    (void)os_disposition_set(SIGURG,
                             disposition_has_handler(programs) ? &(Disposition){0} : &programs);
    return on_signal;
}
