/* The entry points of the sanitizers' run-time libraries. The references are weak: each is NULL
 * unless the program was linked with that sanitizer. Valgrind's are macros, which need its header.
 */
#pragma once

#include "base/compiler.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_GET_VBITS(start, bits, size) ((void)(start), (void)(bits), 0U)
#define VALGRIND_MAKE_MEM_UNDEFINED(start, size) 0
#define VALGRIND_STACK_REGISTER(low, high) 0U
#define VALGRIND_STACK_DEREGISTER(id) ((void)(id))
#endif

#define WEAK_SYMBOL(name) __asm__(name) __attribute__((weak))

void asan_start_switch(void **fake_stack, const void *low, size_t size)
    WEAK_SYMBOL("__sanitizer_start_switch_fiber");
void asan_finish_switch(void *fake_stack, const void **old_low, size_t *old_size)
    WEAK_SYMBOL("__sanitizer_finish_switch_fiber");
void *asan_current_fake_stack(void) WEAK_SYMBOL("__asan_get_current_fake_stack");
void *asan_find_fake_frame(void *fake_stack, void *address, void **start, void **end)
    WEAK_SYMBOL("__asan_addr_is_in_fake_stack");
void asan_abandon_frames(void) WEAK_SYMBOL("__asan_handle_no_return");
void asan_load(const void *start, size_t size) WEAK_SYMBOL("__asan_loadN");
void asan_store(const void *start, size_t size) WEAK_SYMBOL("__asan_storeN");

void lsan_add_roots(const void *start, size_t size) WEAK_SYMBOL("__lsan_register_root_region");
void lsan_drop_roots(const void *start, size_t size) WEAK_SYMBOL("__lsan_unregister_root_region");

/* What ThreadSanitizer counts as a thread: a clock and a stack of calls. */
typedef struct SanitizerFiber SanitizerFiber;

enum {
    TSAN_SWITCH_WITHOUT_EDGE = 1
};

SanitizerFiber *tsan_current_fiber(void) WEAK_SYMBOL("__tsan_get_current_fiber");
SanitizerFiber *tsan_create_fiber(unsigned flags) WEAK_SYMBOL("__tsan_create_fiber");
void tsan_destroy_fiber(SanitizerFiber *fiber) WEAK_SYMBOL("__tsan_destroy_fiber");
void tsan_switch_fiber(SanitizerFiber *fiber, unsigned flags) WEAK_SYMBOL("__tsan_switch_to_fiber");
void tsan_name_fiber(SanitizerFiber *fiber, const char *name) WEAK_SYMBOL("__tsan_set_fiber_name");
void tsan_acquire(const void *address) WEAK_SYMBOL("__tsan_acquire");
void tsan_release(const void *address) WEAK_SYMBOL("__tsan_release");
void tsan_forget(const void *address, unsigned flags) WEAK_SYMBOL("__tsan_mutex_destroy");
void tsan_push_call(uintptr_t pc) WEAK_SYMBOL("__tsan_func_entry");
void tsan_pop_call(void) WEAK_SYMBOL("__tsan_func_exit");
void tsan_note_close(long fd) WEAK_SYMBOL("__sanitizer_syscall_pre_impl_close");
void tsan_read(const void *start, size_t size) WEAK_SYMBOL("__tsan_read_range");
void tsan_write(const void *start, size_t size) WEAK_SYMBOL("__tsan_write_range");

void tsan_ignore_accesses(const char *file, int line) WEAK_SYMBOL("AnnotateIgnoreWritesBegin");
void tsan_heed_accesses(const char *file, int line) WEAK_SYMBOL("AnnotateIgnoreWritesEnd");
void tsan_ignore_edges(const char *file, int line) WEAK_SYMBOL("AnnotateIgnoreSyncBegin");
void tsan_heed_edges(const char *file, int line) WEAK_SYMBOL("AnnotateIgnoreSyncEnd");
void tsan_allow_races(const char *file, int line, const void *start, size_t size, const char *why)
    WEAK_SYMBOL("AnnotateBenignRaceSized");

static inline bool under_asan(void)
{
    return asan_start_switch != NULL;
}

static inline bool under_tsan(void)
{
    return tsan_switch_fiber != NULL;
}

/* With any of its tools. */
static inline bool under_valgrind(void)
{
    return RUNNING_ON_VALGRIND != 0;
}
