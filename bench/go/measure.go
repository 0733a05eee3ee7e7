package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

func check(condition bool) {
	if !condition {
		panic("check failed")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func report(name string, value float64) {
	fmt.Printf("%s %.4f\n", name, value)
}

func reportEach(start time.Time, operations int) {
	report("ns", float64(time.Since(start))/float64(operations))
}

// A stopwatch is a moment on the wall clock and on the process's CPU clock.
type stopwatch struct {
	wall time.Time
	cpu  float64
}

func startStopwatch() stopwatch { return stopwatch{time.Now(), processCPU()} }

func (start stopwatch) report(operations int) {
	end := startStopwatch()
	report("ns", float64(end.wall.Sub(start.wall))/float64(operations))
	report("cpu_ns", (end.cpu-start.cpu)/float64(operations))
}

func reportPercentiles(samples []time.Duration) {
	slices.Sort(samples)
	report("p50_us", float64(samples[len(samples)/2])/1e3)
	report("p95_us", float64(samples[len(samples)*95/100])/1e3)
	report("p99_us", float64(samples[len(samples)*99/100])/1e3)
	report("worst_us", float64(samples[len(samples)-1])/1e3)
}

func processCPU() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil)
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

func statusField(name string) float64 {
	_, rest, found := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), name)
	check(found)
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
}

// memoryBytes is resident memory plus page tables.
func memoryBytes() float64 { return 1024 * (statusField("VmRSS:") + statusField("VmPTE:")) }

func threadCount() float64 { return statusField("Threads:") }

// unavailable ends the process with the status that means "cannot be measured here".
func unavailable(reason string) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(77)
}

func mix(value uint64) uint64 {
	value = (value + 1) * 0x9e3779b97f4a7c15
	value = (value ^ value>>32) * 0x9e3779b97f4a7c15
	return value ^ value>>32
}

func churn(state uint64, steps int) uint64 {
	for range steps {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	return state
}

func stepNanoseconds() float64 {
	if given := os.Getenv("BENCH_STEP_NS"); given != "" {
		return must(strconv.ParseFloat(given, 64))
	}
	const steps = 100000
	best := time.Hour
	for range 100 {
		start := time.Now()
		check(churn(1, steps) != 0)
		best = min(best, time.Since(start))
	}
	return float64(best) / steps
}

var workSteps = 100

func setWork(nanoseconds int) { workSteps = int(float64(nanoseconds) / stepNanoseconds()) }

// As in C, it is a call, so that every workload runs the same instructions.
//
//go:noinline
func work(state uint64) uint64 { return churn(state, workSteps) }

func expectedWork(count, pieces int) uint64 { return expectedChurn(count, workSteps*pieces) }

// A gate holds a crowd of goroutines until all have arrived.
type gate struct{ arrivals, closed sync.WaitGroup }

func newGate(crowd int) *gate {
	g := new(gate)
	g.arrivals.Add(crowd)
	g.closed.Add(1)
	return g
}

func (g *gate) pass()       { g.arrivals.Done(); g.closed.Wait() }
func (g *gate) awaitCrowd() { g.arrivals.Wait() }
func (g *gate) open()       { g.closed.Done() }
