/* Makes the library's calls fail. It is the library as shipped: system calls are caught by a
 * seccomp filter, which also sees those that libc makes for it, and allocations by the linker's
 * --wrap. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* These stand where a system call's number would. */
enum {
    CALL_ALLOCATE = -1,
    CALL_PTHREAD_CREATE = -2
};

typedef struct Fault {
    int call;
    int error;
    int nth;      /* which call fails, from 1 */
    bool lasting; /* so do those of the next few milliseconds */
    bool hides_debug_files;
    atomic_bool struck;
} Fault;

/* Once in a process, before the runtime starts. */
void injector_start(Fault *planned);
/* Before exit, whose handlers are not under test. */
void injector_stop(void);

/* The blocks that the library has allocated and not freed. */
long injector_live_blocks(void);
