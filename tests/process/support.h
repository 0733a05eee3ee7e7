#pragma once

#include "common.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* Reaps a child that must exit, and returns its exit code. */
int exit_code_of(pid_t child);

/* Runs fn in a forked child, which must then exit with 0. */
void in_child(void (*fn)(void));

/* Runs fn on a new plain thread, and joins it. */
void on_thread(void *(*fn)(void *));

/* Checks that goroutines, channels, timers and descriptors work. */
void use_the_runtime(void);

/* Returns once that many goroutines are in the state, as a dump names it. */
void await_waiters(const char *state, int count);
