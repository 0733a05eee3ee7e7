#include "os/frame_rule.h"

#include "os/module_list.h"

#include <unwind.h>

/* DWARF's numbers for the registers, and how many columns libgcc keeps. */
enum {
#if defined(__x86_64__)
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
    RETURN_ADDRESS = 16,
    COLUMNS = 18,
#else
    FRAME_POINTER = 29,
    RETURN_ADDRESS = 30,
    STACK_POINTER = 31,
    COLUMNS = 98,
#endif
};

enum {
    NOT_SAVED,
    SAVED_AT_OFFSET,
    UNDEFINED = 6 /* or 7, since GCC 13 */
};

/* libgcc's struct frame_state. No header declares it, but it has been part of the ABI since GCC 3,
 * and unlike _Unwind_Backtrace it gives the rule and not only its result. */
typedef struct FrameState {
    void *cfa;
    void *eh_ptr;
    long cfa_offset;
    long args_size;
    long offsets[COLUMNS];
    unsigned short cfa_register;
    unsigned short return_column;
    char saved[COLUMNS];
} FrameState;

typedef struct FrameBases {
    void *text, *data, *function;
} FrameBases;

FrameState *frame_state_for(void *pc, FrameState *state) __asm__("__frame_state_for");
const void *find_frame_entry(void *pc, FrameBases *bases) __asm__("_Unwind_Find_FDE");

/* While this thread is in os_frame_rule: the only module that libgcc is told of. */
static _Thread_local const ElfImage *only_module SIGNAL_SAFE_TLS;

/* Before GCC 12 and glibc 2.35, and with musl, libgcc searches by dl_iterate_phdr, which takes a
 * lock. cmake/stacks.cmake has it call this instead. A short size turns libgcc's own cache off. */
int unwinder_each_module(int (*visit)(ElfImage *, size_t, void *), void *arg);
__attribute__((used)) int unwinder_each_module(int (*visit)(ElfImage *, size_t, void *), void *arg)
{
    if (!only_module)
        return os_each_module(visit, arg);
    ElfImage module = *only_module;
    return visit(&module, offsetof(ElfImage, dlpi_adds), arg);
}

#ifndef GORO_HAVE_UNWINDER
/* glibc's _dl_find_object, as far as a libgcc that was built for glibc uses it. */
typedef struct FoundObject {
    uint64_t flags;
    void *start, *end, *link_map;
    uintptr_t unwind_index;
} FoundObject;

int find_object(void *address, FoundObject *found) __asm__("_dl_find_object");
__attribute__((used)) int find_object(void *address, FoundObject *found)
{
    (void)address;
    const Elf64_Phdr *index = only_module ? elf_segment(only_module, PT_GNU_EH_FRAME) : NULL;
    if (!index)
        return -1;
    *found = (FoundObject){.unwind_index = only_module->dlpi_addr + index->p_vaddr};
    return 0;
}
#endif

/* Whether frame_caller can follow it. */
static bool is_simple(const FrameState *state)
{
#if defined(__x86_64__)
    bool is_record = state->cfa_offset == 16 && state->saved[FRAME_POINTER] == SAVED_AT_OFFSET &&
                     state->offsets[FRAME_POINTER] == -16;
    if (state->offsets[RETURN_ADDRESS] != -8 ||
        (state->cfa_register == FRAME_POINTER && !is_record))
        return false;
#endif
    return (state->cfa_register == STACK_POINTER || state->cfa_register == FRAME_POINTER) &&
           state->saved[FRAME_POINTER] <= SAVED_AT_OFFSET &&
           state->saved[STACK_POINTER] == NOT_SAVED &&
           state->saved[RETURN_ADDRESS] == SAVED_AT_OFFSET;
}

static FrameShape read_rule(void *call, FrameRule *rule)
{
    FrameBases bases;
    if (!find_frame_entry(call, &bases))
        return FRAME_OUTERMOST;
    FrameState state;
    if (!frame_state_for(call, &state) || state.return_column != RETURN_ADDRESS)
        return FRAME_COMPLEX;
    if (state.saved[RETURN_ADDRESS] == NOT_SAVED || state.saved[RETURN_ADDRESS] >= UNDEFINED)
        return FRAME_OUTERMOST;
    if (!is_simple(&state))
        return FRAME_COMPLEX;
    bool saves_frame_pointer = state.saved[FRAME_POINTER] == SAVED_AT_OFFSET;
    *rule = (FrameRule){
        .from_frame_pointer = state.cfa_register == FRAME_POINTER,
        .end = (uintptr_t)state.cfa_offset,
        .saved_frame_pointer = saves_frame_pointer ? (uintptr_t)state.offsets[FRAME_POINTER] : 0,
        .return_address = (uintptr_t)state.offsets[RETURN_ADDRESS],
        .function = (uintptr_t)bases.function,
    };
    return FRAME_SIMPLE;
}

FrameShape os_frame_rule(const ElfImage *module, uintptr_t return_address, FrameRule *rule)
{
    only_module = module;
    FrameShape shape = read_rule((void *)(return_address - 1), rule);
    only_module = NULL;
    return shape;
}

#ifdef GORO_HAVE_UNWINDER
typedef struct Search {
    bool (*stops)(uintptr_t return_address, void *arg);
    void *arg;
} Search;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *arg)
{
    const Search *search = arg;
    uintptr_t pc = _Unwind_GetIP(frame);
    return !pc || search->stops(pc, search->arg) ? _URC_END_OF_STACK : _URC_NO_REASON;
}

void os_unwind_until(bool (*stops)(uintptr_t return_address, void *arg), void *arg)
{
    _Unwind_Backtrace(visit_frame, &(Search){stops, arg});
}
#else
void os_unwind_until(bool (*stops)(uintptr_t return_address, void *arg), void *arg)
{
    (void)stops;
    (void)arg;
}
#endif
