package main

/*
#include <pthread.h>
#include <stdint.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // guards the rest
static long jobs;
static uint64_t state = 1;

static long pass_bottleneck(long steps)
{
    pthread_mutex_lock(&mutex);
    for (long i = 0; i < steps; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    long done = ++jobs;
    pthread_mutex_unlock(&mutex);
    return state ? done : -1;
}
*/
import "C"

import (
	"runtime/debug"
	"sync"
	"time"
)

// Only the build with cgo has this file. The other workloads run without it, as most Go programs do.
func init() { workloads["pthread-mutex"] = runPthreadMutex }

func runPthreadMutex(n int) {
	debug.SetMaxThreads(n + 100)
	var finished sync.WaitGroup
	start := time.Now()
	for range n {
		finished.Go(func() { C.pass_bottleneck(C.long(workSteps)) })
	}
	finished.Wait()
	reportEach(start, n)
	check(C.pass_bottleneck(0) == C.long(n+1))
	// Go keeps every thread that it starts.
	report("threads", threadCount())
}
