/* How to get from a function's frame to its caller's, as libgcc reads it from the unwind tables. */
#pragma once

#include "os/elf.h"

/* A frame, by the registers with which it will resume. */
typedef struct Frame {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
} Frame;

/* The frame that the present function will return to. */
#define CALLING_FRAME()                                                                            \
    ((Frame){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),             \
             *(const uintptr_t *)__builtin_frame_address(0)})

/* A frame ends `end` bytes above its stack or frame pointer, at its caller's stack pointer. */
typedef struct FrameRule {
    bool from_frame_pointer;
    uintptr_t end;
    uintptr_t saved_frame_pointer; /* added to the end; 0 if the register has been left alone */
    uintptr_t return_address;      /* added to the end */
    uintptr_t function;            /* its first instruction */
} FrameRule;

#if defined(__x86_64__)
#define CALL_ALIGNMENT 1
#else
#define CALL_ALIGNMENT 4
#endif

ALWAYS_INLINE Frame frame_caller(Frame frame, const FrameRule *rule)
{
#if defined(__x86_64__)
    /* os_frame_rule has checked that the frame is laid out as usual. */
    if (rule->from_frame_pointer) {
        const uintptr_t *record = (const uintptr_t *)frame.fp;
        return (Frame){.pc = record[1], .sp = (uintptr_t)(record + 2), .fp = record[0]};
    }
    frame.sp += rule->end;
    frame.pc = ((const uintptr_t *)frame.sp)[-1];
#else
    frame.sp = (rule->from_frame_pointer ? frame.fp : frame.sp) + rule->end;
    /* The top bits may hold a signature. */
    frame.pc = *(const uintptr_t *)(frame.sp + rule->return_address) << 16 >> 16;
#endif
    if (rule->saved_frame_pointer)
        frame.fp = *(const uintptr_t *)(frame.sp + rule->saved_frame_pointer);
    return frame;
}

typedef enum FrameShape {
    FRAME_SIMPLE,    /* the FrameRule describes it */
    FRAME_COMPLEX,   /* only os_unwind_until can pass it */
    FRAME_OUTERMOST, /* it has no caller, or no unwind table says where that is */
} FrameShape;

/* For the frame that resumes at this address in the module. It takes no lock. */
FrameShape os_frame_rule(const ElfImage *module, uintptr_t return_address, FrameRule *rule);

/* Gives `stops` each return address of the calling stack, innermost first, until it returns true.
 */
void os_unwind_until(bool (*stops)(uintptr_t return_address, void *arg), void *arg);
