// The Go twins of the workloads in ../goro, file for file.
package main

import (
	"fmt"
	"os"
	"strconv"
)

var workloads = map[string]func(n int){
	"spawn":           runSpawn,
	"yield":           runYield,
	"park":            runPark,
	"mutex":           runMutex,
	"skynet":          runSkynet,
	"pingpong":        func(n int) { pingpong(n, false) },
	"pingpong-locked": func(n int) { pingpong(n, true) },
	"buffered":        runBuffered,
	"select":          runSelect,
	"sieve":           runSieve,
	"sleep":           runSleep,
	"trickle":         runTrickle,
	"sort":            runSort,
	"tree":            runTree,
	"compute":         runCompute,
	"lateness":        runLateness,
	"stop-world":      runStopWorld,
	// Go marks every system call, so it has one way to do both.
	"handoff-declared":    runHandoff,
	"handoff-undeclared":  runHandoff,
	"declared-call":       runDeclaredCall,
	"echo":              runEcho,
	"connections":       runConnections,
	"dump":              runDump,
	"compute-profiled":  runComputeProfiled,
	"pingpong-profiled": runPingpongProfiled,
	"work":              runWork,
	"stages":            func(n int) { stages(n, 0) },
	"stages-buffered":   func(n int) { stages(n, queueLength) },
	"fork-join":         runForkJoin,
	"pool":              runPool,
	"request":           runRequest,
	"jobs":              runJobs,
	"table":             runTable,
	"mutex-2":           func(n int) { workAndLock(n, 2) },
	"mutex-1000":        func(n int) { workAndLock(n, 1000) },
	"tcp-1":             func(n int) { exchangeOver(1, n) },
	"tcp-50":            func(n int) { exchangeOver(50, n) },
	"pipe":              runPipe,
	"file-read":         runFileRead,
	"direct-64":         func(n int) { readDirectly(n, 64) },
	"direct-1000":       func(n int) { readDirectly(n, 1000) },
	"park-deep":         func(n int) { parkAfterDepth(n, false) },
	"park-inherit":      func(n int) { parkAfterDepth(n, true) },
	"idle":              runIdle,
	"generator":         runGenerator,
	"light":             runLight,
	"startup":           runStartup,
	"housekeeping":      runHousekeeping,
	"timer-burst":       runTimerBurst,
	"idle-wakes":        runIdleWakes,
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--list" {
		for name := range workloads {
			fmt.Println(name)
		}
		return
	}
	if len(os.Args) == 4 {
		setWork(must(strconv.Atoi(os.Args[3])))
	}
	if len(os.Args) == 3 || len(os.Args) == 4 {
		if n, err := strconv.Atoi(os.Args[2]); err == nil && n > 0 && workloads[os.Args[1]] != nil {
			workloads[os.Args[1]](n)
			return
		}
	}
	fmt.Fprintln(os.Stderr, "usage: workloads WORKLOAD SIZE [WORK_NS] | --list")
	os.Exit(2)
}
