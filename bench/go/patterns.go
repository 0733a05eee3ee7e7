package main

import (
	"runtime"
	"sync"
)

const (
	stageCount  = 4
	pieceCount  = 4
	workersPerP = 4
	queueLength = 128
)

func runWork(n int) {
	var result uint64
	start := startStopwatch()
	for i := range uint64(n) {
		result ^= work(mix(i))
	}
	start.report(n)
	check(result == expectedWork(n, 1))
}

func feed(out chan<- uint64, n int) {
	for i := range uint64(n) {
		out <- mix(i)
	}
	close(out)
}

func relay(in <-chan uint64, out chan<- uint64) {
	for value := range in {
		out <- work(value)
	}
}

func collect(results <-chan uint64, n int) (result uint64) {
	for range n {
		result ^= <-results
	}
	return result
}

func stages(n, capacity int) {
	first := make(chan uint64, capacity)
	last := first
	for range stageCount {
		in, out := last, make(chan uint64, capacity)
		go func() {
			relay(in, out)
			close(out)
		}()
		last = out
	}
	start := startStopwatch()
	go feed(first, n)
	result := collect(last, n)
	start.report(n)
	check(result == expectedWork(n, stageCount))
}

func runPool(n int) {
	jobs, results := make(chan uint64, queueLength), make(chan uint64, queueLength)
	for range workersPerP * runtime.GOMAXPROCS(0) {
		go relay(jobs, results)
	}
	start := startStopwatch()
	go feed(jobs, n)
	result := collect(results, n)
	start.report(n)
	check(result == expectedWork(n, 1))
}

func runRequest(n int) {
	requests, replies := make(chan uint64), make(chan uint64)
	go relay(requests, replies)
	var result uint64
	start := startStopwatch()
	for i := range uint64(n) {
		requests <- work(mix(i))
		result ^= <-replies
	}
	start.report(n)
	check(result == expectedWork(n, 2))
}

func forkAndJoin(values []uint64, first int) (result uint64) {
	var pieces sync.WaitGroup
	for i := range values {
		value := &values[i]
		*value = mix(uint64(first + i))
		pieces.Add(1)
		go func() {
			*value = work(*value)
			pieces.Done()
		}()
	}
	pieces.Wait()
	for _, value := range values {
		result ^= value
	}
	return result
}

func runForkJoin(n int) {
	values := make([]uint64, pieceCount)
	var result uint64
	start := startStopwatch()
	for i := range n {
		result ^= forkAndJoin(values, i*pieceCount)
	}
	start.report(n)
	check(result == expectedWork(n*pieceCount, 1))
}

func runJobs(n int) {
	values := make([]uint64, n)
	start := startStopwatch()
	result := forkAndJoin(values, 0)
	start.report(n)
	check(result == expectedWork(n, 1))
}
