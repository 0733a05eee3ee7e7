// Binary trees, as ../trees.c does them: go run main.go DEPTH TASKS PARKED
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const minDepth = 4

type node struct{ left, right *node }

func newTree(depth int) *node {
	n := &node{}
	if depth > 0 {
		n.left = newTree(depth - 1)
		n.right = newTree(depth - 1)
	}
	return n
}

func (n *node) count() int64 {
	if n.left == nil {
		return 1
	}
	return 1 + n.left.count() + n.right.count()
}

func argument(index int) int {
	if len(os.Args) == 4 {
		if value, err := strconv.Atoi(os.Args[index]); err == nil {
			return value
		}
	}
	fmt.Fprintln(os.Stderr, "usage: trees DEPTH TASKS PARKED")
	os.Exit(2)
	return 0
}

func main() {
	maxDepth, tasks, parked := argument(1), argument(2), argument(3)
	var never, allParked, done sync.WaitGroup
	never.Add(1)
	allParked.Add(parked)
	for i := 0; i < parked; i++ {
		go func() {
			allParked.Done()
			never.Wait()
		}()
	}
	allParked.Wait()

	start := time.Now()
	lasting := newTree(maxDepth)
	var total atomic.Int64
	done.Add(tasks)
	for task := 0; task < tasks; task++ {
		go func() {
			defer done.Done()
			var nodes int64
			for depth := minDepth; depth <= maxDepth; depth += 2 {
				for i := 0; i < (1<<(maxDepth-depth+minDepth))/tasks; i++ {
					nodes += newTree(depth).count()
				}
			}
			total.Add(nodes)
		}()
	}
	done.Wait()
	total.Add(lasting.count())
	elapsed := time.Since(start)
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Printf("%d nodes, %d collections, %.2f s\n", total.Load(), stats.NumGC, elapsed.Seconds())
}
