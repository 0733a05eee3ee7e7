package main

import (
	"net"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
)

const (
	deepBytes = 48 << 10
	// A collection halves a stack at most, and a deep one is 64 KiB.
	collectionsToShrink = 6
)

//go:noinline
func goDeep(step int) byte {
	var frame [deepBytes]byte
	for i := 0; i < len(frame); i += step {
		frame[i] = 1
	}
	return frame[step]
}

// Go shrinks stacks only when it collects, which an idle program does every two minutes. The
// collections here show what it comes down to in the end.
func parkAfterDepth(n int, inherit bool) {
	parking := newGate(n)
	before := memoryBytes()
	for range n {
		if inherit {
			var predecessor sync.WaitGroup
			predecessor.Go(func() { goDeep(512) })
			predecessor.Wait()
			go parking.pass()
		} else {
			go func() {
				goDeep(512)
				parking.pass()
			}()
		}
		runtime.Gosched()
	}
	parking.awaitCrowd()
	for range collectionsToShrink {
		debug.FreeOSMemory()
	}
	report("bytes", (memoryBytes()-before)/float64(n))
}

func runIdle(n int) {
	var files syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil)
	if files.Cur < uint64(2*n+100) {
		unavailable("the limit on open files is too low")
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: listener.Addr().(*net.TCPAddr).Port}
	clients := make([]int, n)
	var started, finished sync.WaitGroup
	started.Add(n)
	before := memoryBytes()
	for i := range clients {
		clients[i] = must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
		check(syscall.Connect(clients[i], &address) == nil)
		server := must(listener.Accept())
		finished.Go(func() {
			defer server.Close()
			one := make([]byte, 1)
			started.Done()
			check(must(server.Read(one)) == 1 && one[0] == 'x')
		})
	}
	started.Wait()
	report("bytes", (memoryBytes()-before)/float64(n))
	for _, client := range clients {
		must(syscall.Write(client, []byte("x")))
	}
	finished.Wait()
}
