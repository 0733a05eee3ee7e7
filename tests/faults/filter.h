/* Seccomp filters, with which a test makes its own system calls fail. */
#pragma once

#include <stdint.h>

#define ANY_ARGUMENT (-1)

/* From now on, in this thread and all that it starts or executes, the system call `number` gets
 * `action`, a SECCOMP_RET value; but only if its third argument is `third`, unless that is
 * ANY_ARGUMENT. Returns what seccomp does with those flags: -1 if the kernel or a sandbox refuses.
 */
int filter_install(int number, int third, uint32_t action, unsigned flags);

/* Likewise, but returns a descriptor that is notified of two system calls, and must answer them. */
int filter_listen(int first, int second);
