/* What a fork does to goro's static variables.
 *
 * In the child, every one of them goes back to its initial value before fork returns, and the next
 * goro call starts the runtime again (sched/run/fork.c). So a module needs no reset of its own.
 * Memory that the parent mapped or allocated stays, forgotten, and thread-locals are left alone. */
#pragma once

/* On a static variable that the child keeps: one that a constructor sets, or a choice that the
 * program has made. It must not point to the runtime's records, or be a lock. */
#define SURVIVES_FORK __attribute__((section("goro_survives_fork")))

typedef void (*ForkHook)(void);

/* Has the child call `function` just before the reset, if the runtime had started. It is for what
 * lies outside memory: descriptors and signal handlers. Signals are blocked, and other threads have
 * vanished at any point, so it may only read variables and make system calls. */
#define IN_FORKED_CHILD(function)                                                                  \
    __attribute__((used, section("goro_fork_hooks"))) static ForkHook function##_hook = (function)
