/* LeakSanitizer scans only the stack that each thread is on. So when a goroutine is switched out,
 * the part of its stack that is in use becomes a root, as do its frames on the fake stack, where
 * AddressSanitizer keeps variables to catch their use after return. The roots stay until it ends,
 * and only ever grow, since removing one takes a search through them all. */
#include "core/sanitizer/sanitizer_stack.h"

#include "core/stack.h"
#include "os/sanitizer/tsan_thread.h"
#include "os/signal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_FRAME_SIZE = 256 /* what is written before memcheck sees the stack pointer move */
};

typedef struct Span {
    const char *start;
    size_t size;
} Span;

/* It lies in inline_argument, which no argument uses under a sanitizer. */
typedef struct __attribute__((may_alias)) StackNotes {
    Span stack; /* a g0's is empty from its departure until the arrival that follows */
    Span stack_roots;
    Span fake_roots;
    void *fake_stack;
    unsigned valgrind_id;
} StackNotes;
_Static_assert(sizeof(StackNotes) <= INLINE_ARGUMENT_SIZE, "the notes need no memory");

UNINSTRUMENTED static StackNotes *notes_of(Goroutine *g)
{
    return (StackNotes *)(void *)g->inline_argument;
}

/* The check at exit holds a lock that switches need, so its caller must not be suspended. */
static void refuse_preemption(void)
{
    os_signal_set_mask(os_signal_mask() | SIGNAL_BIT(SIGURG));
}

void sanitizer_stack_setup(void)
{
    if (under_asan() && atexit(refuse_preemption) != 0)
        warn("out of memory; calling exit from a goroutine may hang in LeakSanitizer");
}

static void drop_roots(Span *roots)
{
    if (roots->size)
        lsan_drop_roots(roots->start, roots->size);
    *roots = (Span){0};
}

static void widen_roots(Span *roots, const char *start, const char *end)
{
    if (roots->size) {
        const char *old_end = roots->start + roots->size;
        start = start < roots->start ? start : roots->start;
        end = end > old_end ? end : old_end;
    }
    Span wider = {start, (size_t)(end - start)};
    if (wider.size == roots->size)
        return;
    lsan_add_roots(wider.start, wider.size);
    drop_roots(roots);
    *roots = wider;
}

/* Every live fake frame has a pointer to it on the real stack. */
UNINSTRUMENTED static void keep_roots(StackNotes *notes, const char *sp, const char *top)
{
    widen_roots(&notes->stack_roots, sp, top);
    void *const *end = (void *const *)(const void *)top;
    for (void *const *word = (void *const *)(const void *)sp; notes->fake_stack && word < end;
         word++) {
        void *frame_start;
        void *frame_end;
        if (asan_find_fake_frame(notes->fake_stack, *word, &frame_start, &frame_end))
            widen_roots(&notes->fake_roots, frame_start, frame_end);
    }
}

/* Fibers are dear and limited in number, so a goroutine gets its own only now, from a thread that
 * has nothing to do with it. The call that started it stands in for its creator's stack. */
static void make_fiber(Goroutine *g)
{
    tsan_ignore_edges(__FILE__, __LINE__);
    tsan_push_call(g->creator_pc);
    g->sanitizer = tsan_create_fiber(0);
    tsan_pop_call();
    tsan_heed_edges(__FILE__, __LINE__);
    char name[32];
    (void)snprintf(name, sizeof name, "goroutine %" PRIu64, g->id);
    tsan_name_fiber(g->sanitizer, name);
    tsan_apply(g->sanitizer, tsan_acquire, g);
}

void sanitizer_stack_begin(Goroutine *g)
{
    const Stack *stack = g->stack;
    if (under_tsan()) {
        tsan_renew_stack(stack->low, stack->top);
        make_fiber(g);
        return;
    }
    *notes_of(g) = (StackNotes){
        .stack = {stack->low, (size_t)(stack->top - stack->low)},
        .valgrind_id = VALGRIND_STACK_REGISTER(stack->low, stack->top),
    };
    (void)VALGRIND_MAKE_MEM_UNDEFINED(stack->top - FIRST_FRAME_SIZE, FIRST_FRAME_SIZE);
}

void sanitizer_stack_end(Goroutine *g)
{
    StackNotes *notes = notes_of(g);
    drop_roots(&notes->stack_roots);
    drop_roots(&notes->fake_roots);
    VALGRIND_STACK_DEREGISTER(notes->valgrind_id);
}

UNINSTRUMENTED NOINLINE void sanitizer_stack_depart(Goroutine *self, Goroutine *to)
{
    if (!under_asan())
        return;
    const char *sp = __builtin_frame_address(0);
    Span target = notes_of(to)->stack;
    if (!self) {
        /* Unpoisons the frames that will never return, for the stack's next user. */
        asan_abandon_frames();
        asan_start_switch(NULL, target.start, target.size);
        return;
    }
    StackNotes *notes = notes_of(self);
    notes->fake_stack = asan_current_fake_stack();
    if (self->stack)
        keep_roots(notes, sp, self->stack->top);
    else
        notes->stack = (Span){sp, 0};
    asan_start_switch(&notes->fake_stack, target.start, target.size);
}

UNINSTRUMENTED void sanitizer_stack_arrive(Goroutine *self, Goroutine *g0, bool g0_runs_program)
{
    if (under_tsan())
        (void)tsan_swap_caller(self->sanitizer);
    if (!under_asan())
        return;
    const void *old_low;
    size_t old_size;
    asan_finish_switch(notes_of(self)->fake_stack, &old_low, &old_size);
    StackNotes *thread = notes_of(g0);
    if (self == g0) {
        drop_roots(&thread->stack_roots);
        drop_roots(&thread->fake_roots);
    } else if (thread->stack.size == 0) {
        const char *sp = thread->stack.start;
        thread->stack = (Span){old_low, old_size};
        /* Unless the program has put the thread on a stack of its own. */
        if (g0_runs_program && (size_t)(sp - thread->stack.start) < old_size)
            keep_roots(thread, sp, thread->stack.start + old_size);
    }
}
