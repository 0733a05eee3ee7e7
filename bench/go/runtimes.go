package main

import (
	"iter"
	"time"
)

func runGenerator(n int) {
	next, stop := iter.Pull(func(yield func(int) bool) {
		for value := 0; yield(value); value++ {
		}
	})
	defer stop()
	start := time.Now()
	for i := range n {
		value, ok := next()
		check(ok && value == i)
	}
	reportEach(start, n)
}
