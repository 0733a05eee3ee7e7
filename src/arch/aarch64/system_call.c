#include "arch/system_call.h"

#define SVC UINT32_C(0xd4000001)

enum {
    NUMBER_REGISTER = 8,
    ZERO_REGISTER = 31
};

static const uint32_t *code_at(const ucontext_t *context)
{
    return (const uint32_t *)context->uc_mcontext.pc;
}

bool context_is_before_call(const ucontext_t *context)
{
    return code_at(context)[0] == SVC;
}

bool context_is_after_call(const ucontext_t *context)
{
    return code_at(context)[-1] == SVC;
}

SystemCall context_call(const ucontext_t *context)
{
    SystemCall call = {.number = (long)context->uc_mcontext.regs[NUMBER_REGISTER]};
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call.arguments[i] = (long)context->uc_mcontext.regs[i];
    return call;
}

static unsigned register_at(uint32_t instruction, unsigned shift)
{
    return instruction >> shift & 31;
}

static bool copies_register(uint32_t instruction)
{
    return (instruction & 0x7fe0ffe0) == 0x2a0003e0; /* mov, of 32 or 64 bits */
}

static bool sets_constant(uint32_t instruction)
{
    return (instruction & 0x7fe00000) == 0x52800000; /* movz, with no shift */
}

/* The registers that an instruction which sets up an argument writes; all, for any other. */
static uint32_t registers_written(uint32_t instruction)
{
    uint32_t target = UINT32_C(1) << register_at(instruction, 0);
    if (copies_register(instruction) || sets_constant(instruction) ||
        (instruction & 0xbfc00000) == 0xb9400000) /* ldr, with a constant offset */
        return target;
    if ((instruction & 0x7fc00000) == 0x29400000) /* ldp, likewise */
        return target | UINT32_C(1) << register_at(instruction, 10);
    return UINT32_MAX;
}

/* Looks for "mov x0, #constant", or "mov x0, xN" where xN has not changed since. */
bool context_recover_call(const ucontext_t *context, SystemCall *call)
{
    const uint32_t *svc = code_at(context) - 1;
    uint32_t changed = 1 | UINT32_C(1) << ZERO_REGISTER;
    const uint32_t *setter = svc - 1;
    for (; !(registers_written(*setter) & 1); setter--) {
        if (svc - setter == CALL_CODE_REACH / sizeof *svc - 1)
            return false;
        changed |= registers_written(*setter);
    }
    if (sets_constant(*setter)) {
        call->arguments[0] = *setter >> 5 & 0xffff;
        return true;
    }
    unsigned source = register_at(*setter, 16);
    if (!copies_register(*setter) || (changed >> source & 1))
        return false;
    uint64_t value = context->uc_mcontext.regs[source];
    call->arguments[0] = (long)(*setter >> 31 ? value : (uint32_t)value);
    return true;
}

long context_call_result(const ucontext_t *context)
{
    return (long)context->uc_mcontext.regs[0];
}

void context_set_call_result(ucontext_t *context, long result)
{
    context->uc_mcontext.regs[0] = (uint64_t)result;
}

void context_skip_call(ucontext_t *context)
{
    context->uc_mcontext.pc += sizeof(uint32_t);
}

void context_skip_open_call(ucontext_t *context)
{
    context->uc_mcontext.pc = (uintptr_t)open_call_returned;
}

OpenCall *context_open_call(const ucontext_t *context)
{
    return (OpenCall *)context->uc_mcontext.regs[19];
}
