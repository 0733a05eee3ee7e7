#include "os/spare_stack.h"

#include "arch/unwind.h"
#include "os/memory.h"
#include "os/signal.h"
#include "os/syscall.h"

#include <sys/mman.h>

enum {
    STACK_SIZE = 1 << 20,
    /* Valgrind takes a jump of the stack pointer for a switch of stacks only beyond 2 MB. */
    MARGIN = 2 << 20,
};

typedef struct SpareCall {
    void (*fn)(void *);
    void *arg;
    SignalMask mask;
    stack_t signal_stack;
    uintptr_t low; /* of the spare stack */
    uintptr_t entered_from;
} SpareCall;

/* Changed only while signals are blocked. */
static _Thread_local const SpareCall *current_call SIGNAL_SAFE_TLS;

NOINLINE uintptr_t address_below_caller(void)
{
    __asm__ volatile(""); /* or the call would count as having no effect, and could move */
    return (uintptr_t)__builtin_frame_address(0);
}

uintptr_t os_spare_stack_entered_from(uintptr_t sp)
{
    return current_call && sp - current_call->low < STACK_SIZE ? current_call->entered_from : 0;
}

/* Once we have left the signal stack the kernel takes it for free, and would build the next
 * handler's frame over the one that called us. */
static void run(void *arg)
{
    const SpareCall *call = arg;
    bool from_signal_stack = call->signal_stack.ss_flags & SS_ONSTACK;
    if (from_signal_stack)
        os_syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
    os_signal_set_mask(call->mask & ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)));
    call->fn(call->arg);
    os_signal_block_all();
    if (from_signal_stack) {
        stack_t again = {.ss_sp = call->signal_stack.ss_sp, .ss_size = call->signal_stack.ss_size};
        os_syscall(SYS_sigaltstack, &again, NULL);
    }
}

int os_on_spare_stack(void (*fn)(void *), void *arg)
{
    size_t size = MARGIN + STACK_SIZE + MARGIN;
    long start = os_syscall(SYS_mmap, NULL, size, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
    if (start < 0)
        return -ENOMEM;
    char *low = (char *)start + MARGIN;
    bool usable = os_syscall(SYS_mprotect, low, STACK_SIZE, PROT_READ | PROT_WRITE) == 0;
    if (usable) {
        SpareCall call = {.fn = fn,
                          .arg = arg,
                          .mask = os_signal_mask(),
                          .low = (uintptr_t)low,
                          .entered_from = SPILL_REGISTERS()};
        os_syscall(SYS_sigaltstack, NULL, &call.signal_stack);
        os_signal_block_all();
        const SpareCall *outer = current_call;
        current_call = &call;
        call_on_stack(run, &call, low + STACK_SIZE - CACHE_LINE);
        current_call = outer;
        os_signal_set_mask(call.mask);
    }
    os_unmap((char *)start, size);
    return usable ? 0 : -ENOMEM;
}
