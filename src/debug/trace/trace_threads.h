/* The tracks of the Ms and of sysmon. An M's shows which P it holds, and not each goroutine that it
 * runs there, so a switch costs one slice and not two. */
#pragma once

#include "debug/trace/trace_ring.h"

/* Returns 0 or -ENOMEM. */
int thread_tracks_begin(void);
void thread_tracks_end(void);

void thread_tracks_add_state(const Record *record);
void thread_tracks_add_round(const Record *record);

/* Between these two, if the first came, the M's track shows that a preemption is pending. */
void thread_tracks_note_request(uint64_t machine, int64_t time);
void thread_tracks_end_run(uint64_t machine, int64_t time, const char *until);

/* Shows that each M that holds a P, but for the stopper, stood still between those times. */
void thread_tracks_add_stop(uint64_t stopper, int64_t from, int64_t to);

/* Ends every slice that is open. */
void thread_tracks_close(int64_t time, const char *until);
