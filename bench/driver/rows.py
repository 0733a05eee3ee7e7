"""What is measured, at what size, and against which target."""

from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True)
class Run:
    """One fresh process. Rows that name the same run share its figures."""

    workload: str
    size: int
    work: int = 0  # nanoseconds of computation between two waits
    procs: Optional[int] = None  # None: the row's P count
    refuse_perf: bool = False
    preemption: bool = True


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    run: Run
    figure: str = "ns"
    unit: str = "ns"
    over: Optional[Run] = None  # the row shows run's figure divided by this one's
    higher_is_better: bool = False
    sweep: bool = True  # measured at each P count; otherwise at the first only

    # Targets, judged at the default P count.
    times_go: Optional[float] = None
    at_most: Optional[float] = None
    at_least: Optional[float] = None
    ahead: bool = False  # of Tokio and Boost.Fiber


def race(key, title, size, times_go, **more):
    return Row(key, title, Run(key, size), times_go=times_go, ahead=True, **more)


def quotient(key, title, run, over, **more):
    return Row(key, title, run, over=over, unit="x", sweep=False, **more)


def fork_join(key, title, size):
    return [
        Row(key, title, Run(key, size)),
        quotient(f"{key}-speedup", f"{title.split(',')[0]}: speed-up on 2 Ps",
                 Run(key, size, procs=1), Run(key, size, procs=2),
                 higher_is_better=True, at_least=1.9),
    ]


def growth(key, title, workload, size, figure="ns"):
    return quotient(f"growth-{key}", f"Cost of each at ten times the {title}",
                    Run(workload, size), Run(workload, size // 10), figure=figure, at_most=1.5)


def http(connections, sweep):
    run = Run("http", connections)
    key, title = f"http-{connections}", f"HTTP, {connections:,} connections"
    rate = {"higher_is_better": True, "times_go": 1.5, "sweep": sweep}
    return [
        Row(f"{key}-rate", f"{title}: requests a second", run, "per_second", "/s", **rate),
        Row(f"{key}-cpu", f"{title}: requests a CPU second", run, "per_cpu_second", "/s", **rate),
        Row(f"{key}-p99", f"{title}: p99 latency", run, "p99_us", "µs", times_go=1, sweep=sweep),
    ]


def working(workload, work, milliseconds=300):
    """A run of about that much CPU time, whatever the size of a piece of work."""
    pieces = {"stages": 4, "stages-buffered": 4, "fork-join": 4, "request": 2}.get(workload, 1)
    return Run(workload, milliseconds * 1_000_000 // (pieces * (work + 200)), work)


# These free up to gigabytes as they end, and a virtual machine may then stall for seconds in fits
# while it hands the pages back to its host. So all rounds of the others come first.
LARGE = {"spawn", "skynet", "sleep", "park", "unstarted", "dump", "stats"}

PARK = Run("park", 200_000)
COMPUTE = Run("compute", 20_000_000)
TRICKLE_2, TRICKLE_64 = Run("trickle", 200, procs=2), Run("trickle", 200, procs=64)
TRACE_SWITCH = Run("trace-switch", 1_000_000, procs=1)
CPU = {"figure": "cpu_ns", "unit": "CPU ns"}
P50 = {"figure": "p50_us", "unit": "µs"}
P95 = {"figure": "p95_us", "unit": "µs"}

PATTERNS = ["stages", "fork-join", "stages-buffered", "pool", "request", "table"]

ROWS = [
    Row("work", "The work alone", working("work", 750, 100), sweep=False),
    *(Row(key, key, working(key, 750), sweep=False) for key in PATTERNS[:-1]),
    Row("fork-join-5us", "fork-join, 5 µs", working("fork-join", 5000), sweep=False),
    Row("table", "table", working("table", 100), sweep=False),
    Row("mutex-2", "mutex, 2", working("mutex-2", 750), sweep=False, **CPU),
    Row("mutex-1000", "mutex, 1,000", working("mutex-1000", 750), sweep=False, **CPU),
    Row("jobs", "200 jobs of 20 ms", Run("jobs", 200, 20_000_000), sweep=False),
    Row("tcp-1", "TCP, 1 connection", Run("tcp-1", 15_000)),
    Row("tcp-50", "TCP, 50 connections", Run("tcp-50", 25_000)),
    Row("pipe", "pipes", Run("pipe", 30_000), sweep=False),
    Row("file-read", "cached reads", Run("file-read", 200_000), sweep=False),
    *(Row(f"sweep-{key}-{work}", f"{key}, {work} ns", working(key, work, 150), sweep=False)
      for key in PATTERNS for work in (100, 300, 1000, 3000, 10_000, 30_000, 100_000)),
    race("spawn", "Start and finish a million goroutines, each", 1_000_000, 3),
    race("skynet", "Skynet, a node", 1_000_000, 4),
    race("yield", "100 goroutines yield, a yield", 2_000_000, 4),
    race("pingpong", "Unbuffered ping-pong, a round trip", 600_000, 4),
    race("buffered", "4 producers and 4 consumers, a value", 3_000_000, 2),
    race("select", "Select over four channels", 600_000, 3),
    race("mutex", "64 goroutines contend for a mutex, a lock", 4_000_000, 1.2),
    race("sieve", "Prime sieve of 2,000 stages, a stage", 2_000, 2),
    race("sleep", "20,000 goroutines sleep, a sleep", 20_000, 2, **CPU),
    race("lateness", "Lateness of a sleep among loops, p95", 150, 100, **P95),
    Row("lateness-no-perf", "Lateness with perf events refused, p95",
        Run("lateness", 150, refuse_perf=True), times_go=100, **P95),
    Row("park", "Start 200,000 goroutines that park, each", PARK, times_go=1 / 3),
    Row("memory-parked", "Memory of a parked goroutine", PARK, "bytes", "B",
        at_most=5120, sweep=False),
    Row("memory-unstarted", "Memory of a goroutine not yet started",
        Run("unstarted", 200_000, procs=1), "bytes", "B", at_most=320, sweep=False),
    *http(100, sweep=True),
    *http(10_000, sweep=False),
    *fork_join("sort", "Parallel merge sort, a value", 1_000_000),
    *fork_join("tree", "Unbalanced tree, a leaf", 40_000),
    quotient("preemption-cost", "Computation: time with preemption over time without",
             COMPUTE, Run("compute", COMPUTE.size, preemption=False), at_most=1.02),
    Row("sysmon", "sysmon's share of a core at its busiest", Run("sysmon", 100), "percent", "%",
        at_most=5),
    Row("trickle-2", "Trickle of tasks on 2 Ps, a task", TRICKLE_2, times_go=1, sweep=False, **CPU),
    Row("trickle-64", "Trickle of tasks on 64 Ps, a task", TRICKLE_64, times_go=1, sweep=False,
        **CPU),
    quotient("trickle-flat", "Trickle: CPU on 64 Ps over CPU on 2", TRICKLE_64, TRICKLE_2,
             figure="cpu_ns", at_most=1.2),
    Row("echo", "Echo with full run queues, median", Run("echo", 21), sweep=False, **P50),
    Row("stop-world", "Time to stop the world, median", Run("stop-world", 200), sweep=False, **P50),
    Row("handoff-marked", "Hand-off of a P, marked call, median",
        Run("handoff-marked", 100, procs=1), sweep=False, **P50),
    Row("handoff-unmarked", "Hand-off of a P, unmarked call, median",
        Run("handoff-unmarked", 100, procs=1), sweep=False, **P50),
    Row("marked-call", "A marked call that returns at once", Run("marked-call", 1_000_000)),
    Row("pingpong-locked", "Ping-pong between locked goroutines", Run("pingpong-locked", 5_000)),
    Row("trace-switch", "Recording a switch in a trace", TRACE_SWITCH, at_most=50, sweep=False,
        **CPU),
    Row("trace-region", "Recording a region's beginning or end",
        Run("trace-region", 1_000_000, procs=1), at_most=50, sweep=False, **CPU),
    Row("trace-written", "Recording a switch and writing it out", TRACE_SWITCH, "written_cpu_ns",
        "CPU ns", sweep=False),
    Row("dump", "Dump of 100,000 goroutines, each", Run("dump", 100_000), sweep=False),
    Row("stats", "A snapshot of the statistics", Run("stats", 100_000), sweep=False),
    quotient("cpu-profile", "Computation: time with a CPU profile over time without",
             Run("compute-profiled", COMPUTE.size), COMPUTE),
    Row("blocking-profile", "Ping-pong with every wait profiled, a round trip",
        Run("pingpong-profiled", 50_000), sweep=False),
    growth("goroutines", "goroutines", "park", 200_000),
    growth("timers", "timers", "sleep", 50_000, "cpu_ns"),
    growth("connections", "connections", "connections", 5_000),
]


def choose(names):
    """The rows with these keys; a name that is no key stands for every key that it begins."""
    keys = set()
    for name in names:
        exact = {row.key for row in ROWS if row.key == name}
        found = exact or {row.key for row in ROWS if row.key.startswith(name)}
        if not found:
            raise ValueError(f"no row is called '{name}'; --list shows them")
        keys |= found
    return [row for row in ROWS if row.key in keys]
