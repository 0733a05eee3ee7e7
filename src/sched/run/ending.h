/* The end of a process whose main thread has called pthread_exit.
 *
 * libc calls exit when the last thread ends, and goro's never do. So once the main thread has gone,
 * a helper calls it when no goroutine and no thread of the program's is left. It polls, since a
 * thread that never called goro ends without a word. */
#pragma once

/* Once, as the library is loaded. Returns 0 or a negative errno. */
int ending_setup(void);

/* Has the end of the calling thread noticed, if it is the main one. */
void ending_watch_if_main(void);

/* In the child of a fork, whose main thread is the caller. */
void ending_note_fork(void);

/* goro has started its threads. */
void ending_note_threads(void);
