// A Go library whose garbage collector cannot finish unless Go's SIGURG preempts a loop.
package main

import "C"

import "runtime"

//export Collect
func Collect() {
	started := make(chan bool)
	go func() {
		close(started)
		for {
		}
	}()
	<-started
	runtime.GC()
}

func main() {}
