#include "os/disposition.h"

#include "arch/context.h"
#include "os/syscall.h"

Disposition os_disposition(int number)
{
    Disposition present = {0};
    os_syscall(SYS_rt_sigaction, number, NULL, &present, sizeof present.mask);
    return present;
}

int os_disposition_set(int number, const Disposition *disposition)
{
    Disposition action = *disposition;
#if defined(__x86_64__)
    enum {
        HAS_RESTORER = 0x04000000
    };
    if (disposition_has_handler(action) && !(action.restorer && (action.flags & HAS_RESTORER))) {
        action.flags |= HAS_RESTORER;
        action.restorer = signal_restorer;
    }
#endif
    return (int)os_syscall(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
}
