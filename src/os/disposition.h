/* What is arranged for a signal, as the kernel has it: a sanitizer's sigaction would hide the
 * sanitizer's own handler. */
#pragma once

#include "os/signal.h"

/* The kernel's struct sigaction. Zeroed is the default action. */
typedef struct Disposition {
    union {
        void (*plain)(int);
        SignalHandler *with_info;
    } handler;
    unsigned long flags;
    void (*restorer)(void);
    SignalMask mask;
} Disposition;

Disposition os_disposition(int number);

static inline bool disposition_has_handler(Disposition disposition)
{
    return disposition.handler.plain != SIG_DFL && disposition.handler.plain != SIG_IGN;
}

/* Returns 0 or a negative errno. A handler needs no restorer of its own. */
int os_disposition_set(int number, const Disposition *disposition);
