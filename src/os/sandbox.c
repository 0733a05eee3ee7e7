#include "os/sandbox.h"

#include "os/syscall.h"

#include <sys/prctl.h>

bool os_calls_are_filtered(void)
{
    /* EINVAL is from a kernel without seccomp. Any other error is a filter's own. */
    long mode = os_syscall(SYS_prctl, PR_GET_SECCOMP);
    return mode != 0 && mode != -EINVAL;
}
