package main

import (
	"runtime"
	"sync"
)

const (
	tableSize      = 1024
	visitsPerWrite = 1000
	visitorsPerP   = 4
	lockedSteps    = 20
)

// shareOut divides at least n operations among the goroutines, and returns how many were done.
func shareOut(fn func(first, end int) uint64, goroutines, n int) int {
	each := (n + goroutines - 1) / goroutines
	results := make([]uint64, goroutines)
	var finished sync.WaitGroup
	start := startStopwatch()
	for i := range results {
		finished.Go(func() { results[i] = fn(i*each, (i+1)*each) })
	}
	finished.Wait()
	start.report(each * goroutines)
	var result uint64
	for _, part := range results {
		result ^= part
	}
	check(result == expectedWork(each*goroutines, 1))
	return each * goroutines
}

func runTable(n int) {
	var lock sync.RWMutex
	entries := new([tableSize][2]int)
	visits := shareOut(func(first, end int) (result uint64) {
		for i := first; i < end; i++ {
			key := work(mix(uint64(i)))
			entry := &entries[key%tableSize]
			if i%visitsPerWrite == 0 {
				lock.Lock()
				entry[0]++
				entry[1]++
				lock.Unlock()
			} else {
				lock.RLock()
				check(entry[0] == entry[1])
				lock.RUnlock()
			}
			result ^= key
		}
		return result
	}, visitorsPerP*runtime.GOMAXPROCS(0), n)
	writes := 0
	for _, entry := range entries {
		writes += entry[0]
	}
	check(writes == (visits+visitsPerWrite-1)/visitsPerWrite)
}

func workAndLock(n, contenders int) {
	var ledger struct {
		sync.Mutex
		visits int
		digest uint64
	}
	visits := shareOut(func(first, end int) (result uint64) {
		for i := first; i < end; i++ {
			value := work(mix(uint64(i)))
			ledger.Lock()
			ledger.visits++
			ledger.digest ^= churn(value, lockedSteps)
			ledger.Unlock()
			result ^= value
		}
		return result
	}, contenders, n)
	check(ledger.visits == visits && ledger.digest == churn(expectedWork(visits, 1), lockedSteps))
}
