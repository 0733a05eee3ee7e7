/* A thread as ThreadSanitizer sees it. Call these only where under_tsan.
 *
 * The program's code runs on a fiber of its own for each goroutine or plain thread. The runtime
 * runs on one more for each thread, whose accesses are ignored: ThreadSanitizer cannot see the
 * locks that order goro's calls of memcpy and the like. Switches between fibers give no edge.
 *
 * So a goroutine that waits is not using its fiber, and whoever claims the wait may borrow that. */
#pragma once

#include "os/sanitizer/sanitizer_api.h"

/* First and last on each of goro's own threads. */
void tsan_thread_begin(void);
void tsan_thread_end(void);

/* Moves to the thread's runtime fiber, and returns the one that it left. */
SanitizerFiber *tsan_enter_runtime(void);
void tsan_leave_runtime(SanitizerFiber *fiber);

bool tsan_runs_program(void);

/* Moves from the program's fiber to the runtime's for good, and takes no lock. */
void tsan_abandon_fiber(void);

/* The fiber that the calling code works for; NULL on a goro thread with no goroutine. */
SanitizerFiber *tsan_caller(void);
SanitizerFiber *tsan_swap_caller(SanitizerFiber *fiber);

/* Applies tsan_acquire or tsan_release to a fiber that no other thread is using, or to none. */
void tsan_apply(SanitizerFiber *fiber, void (*operation)(const void *), const void *address);

/* Orders the caller after everybody's last entry to the runtime, and before their next exit. */
void tsan_world_stopped(void);
void tsan_world_started(void);

/* Makes ThreadSanitizer forget who has used a stack, by mapping it afresh. */
void tsan_renew_stack(char *low, const char *top);

/* Releases or acquires the descriptor's own edge, for a peer that calls libc's read or write. */
void tsan_touch_descriptor(int fd, bool sending);

/* Before goro closes it, unseen: the number's next user does not race with its last. */
void tsan_forget_descriptor(int fd);
