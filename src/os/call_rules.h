/* What goro knows of the system calls that wait. */
#pragma once

#include "arch/system_call.h"

typedef enum Awaited {
    AWAITS_INPUT,  /* on the descriptor in the first argument */
    AWAITS_OUTPUT, /* likewise */
    AWAITS_CONNECTION,
    AWAITS_TRANSFER, /* between two descriptors */
    AWAITS_EVENT,    /* any of several descriptors, a time or a signal */
    AWAITS_PEER,     /* a lock, a message queue or a child: a scope never ends this wait */
} Awaited;

/* Where the call's time limit is, and so how to keep it when the call is made again. */
typedef enum Limit {
    LIMIT_FIXED,         /* it has none, or a deadline */
    LIMIT_SOCKET,        /* SO_RCVTIMEO or SO_SNDTIMEO */
    LIMIT_MILLISECONDS,  /* in an argument; negative for none */
    LIMIT_TIMESPEC,      /* an argument points to it, or is NULL */
    LIMIT_TIMESPEC_LEFT, /* likewise, and the kernel stores there what is left */
    LIMIT_TIMEVAL_LEFT,
} Limit;

typedef struct CallRule {
    short number;
    uint8_t awaits;         /* an Awaited */
    uint8_t limit;          /* a Limit */
    uint8_t limit_argument; /* its index */
    uint8_t flags_argument; /* the index of the MSG_ flags, or 0 */
    bool has_restart_block; /* the kernel remembers the deadline, for restart_syscall */
} CallRule;

/* NULL for a call that does not wait, or that goro leaves alone. */
const CallRule *call_rule(const SystemCall *call);
