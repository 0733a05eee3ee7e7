#include "arch/system_call.h"

enum {
    SYSCALL_LENGTH = 2,
    REX_MASK = 0xf0,
    REX = 0x40,
    REX_HIGH_TARGET = 0x04,
    OP_LOAD = 0x8b,
    OP_SET_EAX = 0xb8,
    OP_XOR = 0x31,
    MODRM_EAX_EAX = 0xc0,
    MODRM_TARGET = 0x38,
    MODRM_STACK = 0x04,
    MODRM_STACK_OFFSET = 0x44,
    SIB_RSP = 0x24,
};

static const uint8_t *code_at(const ucontext_t *context)
{
    return (const uint8_t *)context->uc_mcontext.gregs[REG_RIP];
}

static bool is_syscall(const uint8_t *code)
{
    return code[0] == 0x0f && code[1] == 0x05;
}

bool context_is_before_call(const ucontext_t *context)
{
    return is_syscall(code_at(context));
}

/* The instruction leaves its successor's address in rcx. */
bool context_is_after_call(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return saved[REG_RCX] == saved[REG_RIP] && is_syscall(code_at(context) - SYSCALL_LENGTH);
}

SystemCall context_call(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return (SystemCall){saved[REG_RAX],
                        {saved[REG_RDI], saved[REG_RSI], saved[REG_RDX], saved[REG_R10],
                         saved[REG_R8], saved[REG_R9]}};
}

/* The length of a load from the stack into any register but rax that starts here, or 0. */
static size_t stack_load_length(const uint8_t *code)
{
    size_t prefix = (code[0] & REX_MASK) == REX;
    uint8_t modrm = code[prefix + 1];
    bool spares_rax = (modrm & MODRM_TARGET) || (prefix && (code[0] & REX_HIGH_TARGET));
    if (code[prefix] != OP_LOAD || code[prefix + 2] != SIB_RSP || !spares_rax)
        return 0;
    modrm &= (uint8_t)~MODRM_TARGET;
    return modrm == MODRM_STACK ? prefix + 3 : modrm == MODRM_STACK_OFFSET ? prefix + 4 : 0;
}

static bool only_loads_between(const uint8_t *code, const uint8_t *end)
{
    for (size_t length = 1; code < end && length; code += length)
        length = stack_load_length(code);
    return code == end;
}

/* Looks for "mov $number, %eax" or "xor %eax, %eax", followed only by loads of arguments. */
bool context_recover_call(const ucontext_t *context, SystemCall *call)
{
    const uint8_t *end = code_at(context) - SYSCALL_LENGTH;
    for (const uint8_t *next = end; next > end - CALL_CODE_REACH / 2; next--) {
        bool sets = next[-5] == OP_SET_EAX && next[-2] == 0 && next[-1] == 0;
        bool clears = next[-2] == OP_XOR && next[-1] == MODRM_EAX_EAX;
        if ((sets || clears) && only_loads_between(next, end)) {
            call->number = sets ? next[-4] | next[-3] << 8 : 0;
            return true;
        }
    }
    return false;
}

long context_call_result(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RAX];
}

void context_set_call_result(ucontext_t *context, long result)
{
    context->uc_mcontext.gregs[REG_RAX] = result;
}

void context_skip_call(ucontext_t *context)
{
    greg_t *saved = context->uc_mcontext.gregs;
    saved[REG_RIP] += SYSCALL_LENGTH;
    saved[REG_RCX] = saved[REG_RIP];
}

void context_skip_open_call(ucontext_t *context)
{
    greg_t *saved = context->uc_mcontext.gregs;
    saved[REG_RCX] = saved[REG_RIP] = (greg_t)open_call_returned;
}

OpenCall *context_open_call(const ucontext_t *context)
{
    return (OpenCall *)context->uc_mcontext.gregs[REG_RBX];
}
