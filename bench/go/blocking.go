package main

import (
	"encoding/binary"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// The pipe is read with a plain system call: through os.File it would not block the thread.
func runHandoff(n int) {
	samples := make([]time.Duration, n)
	var ends [2]int
	var writer sync.WaitGroup
	check(syscall.Pipe(ends[:]) == nil)
	runtime.GOMAXPROCS(1)
	for i := range samples {
		var delay [8]byte
		start := time.Now()
		writer.Go(func() {
			must(syscall.Write(ends[1], binary.NativeEndian.AppendUint64(nil, uint64(time.Since(start)))))
		})
		got := must(syscall.Read(ends[0], delay[:]))
		writer.Wait()
		check(got == len(delay))
		samples[i] = time.Duration(binary.NativeEndian.Uint64(delay[:]))
	}
	reportPercentiles(samples)
}

// syscall.Getppid would skip the scheduler; Syscall marks the call as one that may block.
func runDeclaredCall(n int) {
	parent := uintptr(syscall.Getppid())
	start := time.Now()
	for range n {
		answer, _, _ := syscall.Syscall(syscall.SYS_GETPPID, 0, 0, 0)
		check(answer == parent)
	}
	reportEach(start, n)
}
