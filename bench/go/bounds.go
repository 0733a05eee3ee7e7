package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	beatPeriod      = 2 * time.Millisecond
	slowTick        = 50 * time.Millisecond
	piecesInJob     = 1000
	stacksPerThread = 50
)

// startHeart returns a function that waits for the last beat and reports the delays.
func startHeart(duration time.Duration, startsGoroutines bool) (reportHeart func()) {
	samples := make([]time.Duration, 0, duration/beatPeriod+1)
	record := func(due time.Time) { samples = append(samples, time.Since(due)) }
	beats := make(chan time.Time)
	var finished sync.WaitGroup
	finished.Go(func() {
		for due := range beats {
			record(due)
		}
	})
	finished.Go(func() {
		defer close(beats)
		for start, more := time.Now(), true; more; more = time.Since(start) < duration {
			due := time.Now().Add(beatPeriod)
			time.Sleep(beatPeriod)
			if startsGoroutines {
				var newcomer sync.WaitGroup
				newcomer.Go(func() { record(due) })
				newcomer.Wait()
			} else {
				beats <- due
			}
		}
	})
	time.Sleep(2 * beatPeriod)
	return func() {
		finished.Wait()
		reportPercentiles(samples)
	}
}

func runLight(n int) {
	reportHeart := startHeart(time.Duration(n)*300*time.Microsecond, false)
	for range n {
		go func() {
			for range piecesInJob {
				check(work(1) != 0)
			}
		}()
	}
	reportHeart()
}

func runStartup(n int) {
	var unstarted atomic.Int64
	unstarted.Store(int64(n))
	var took time.Duration
	var finished sync.WaitGroup
	start := time.Now()
	for range n {
		finished.Go(func() {
			if unstarted.Add(-1) == 0 {
				took = time.Since(start)
			}
			for unstarted.Load() > 0 {
			}
		})
	}
	finished.Wait()
	report("ns", float64(took))
}

// A read of a blocking pipe holds a thread, as the lock does in C.
func runHousekeeping(n int) {
	var pipe [2]int
	check(syscall.Pipe(pipe[:]) == nil)
	burst := newGate(n + n*stacksPerThread)
	var finished sync.WaitGroup
	for range n * stacksPerThread {
		finished.Go(burst.pass)
	}
	for range n {
		finished.Go(func() {
			burst.arrivals.Done()
			check(must(syscall.Read(pipe[0], make([]byte, 1))) == 0)
		})
	}
	burst.awaitCrowd()
	check(syscall.Close(pipe[1]) == nil)
	burst.open()
	finished.Wait()
	startHeart(time.Duration(n)*3500*time.Microsecond, true)()
	report("threads_left", threadCount())
}

func runTimerBurst(n int) {
	lead := time.Duration(n) * 3 * time.Microsecond
	deadline := time.Now().Add(lead)
	var finished sync.WaitGroup
	finished.Add(n)
	for range n {
		time.AfterFunc(time.Until(deadline), finished.Done)
	}
	reportHeart := startHeart(2*lead, false)
	check(runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) == 1)
	reportHeart()
	finished.Wait()
}

func sleepsSoFar() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil)
	return float64(usage.Nvcsw)
}

func runIdleWakes(n int) {
	ticker := time.NewTicker(slowTick)
	<-ticker.C
	before := sleepsSoFar()
	for range n {
		<-ticker.C
	}
	report("wakes", (sleepsSoFar()-before)/float64(n))
}
