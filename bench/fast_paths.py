#!/usr/bin/env python3
"""Counts what the fast paths execute, and how the scheduler uses its lock.

  check    runs locks and budgets
  locks    fails if the use of the scheduler's lock grows with Ps or threads (docs/scaling.md)
  budgets  fails if a path's instructions exceed its budget (x86-64 with gcc)
  refresh  rewrites the budgets
  sharing  lists each path's locked instructions, by function, and its global lock acquisitions

The last three use callgrind on one P. A path runs at two sizes and the difference is divided by the
extra operations, which removes start-up and exit. Only threads that ran the workload's code count,
which leaves out sysmon.
"""

import argparse
import json
import os
import platform
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from driver.peers import default_settings
from driver.process import Absent, Failed, TooSlow, output_of
from lock_counts import report

ROOT = Path(__file__).resolve().parent.parent
BUDGETS = ROOT / "bench/instruction_budgets.json"
PATHS = {
    "spawn and exit": "spawn-batches",
    "yield": "yield",
    "ping-pong round trip": "pingpong",
    "buffered send and receive": "buffered-alone",
    "select": "select",
    "uncontended lock and unlock": "mutex-alone",
    "declared call": "declared-call",
}
SMALL, LARGE = 20_000, 120_000
HEADROOM = 1.03
# Callgrind is so slow that the scheduler would take every goroutine for a long-running one.
TIMELESS = "-DSHORT_RUN=1000000000L -DTIME_SLICE=1000000000000L"
SCHEDULER_LOCK = "sched_lock"
GLOBAL_POOLS = ["src/core/goroutine_pool.c", "src/core/stack_pool.c"]
SKIPPED = 77


def read_profile(text):
    """Counts by (event, function) in one thread's profile.

    Besides callgrind's events (Ir: instructions, Ge: locked ones), "calls" counts entries to a
    function and "pools" the locked instructions in GLOBAL_POOLS, whose locks are inlined.
    """
    counts = Counter()
    events = re.search(r"^events: (.*)", text, re.MULTILINE)[1].split()
    function = callee = None
    in_pool = False
    lines = iter(text.splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key == "fl":
            in_pool = value.endswith(tuple(GLOBAL_POOLS))
        elif key == "fn":
            function = re.split(r"['.]", value)[0]  # less recursion depths and compilers' suffixes
        elif key == "cfn":
            callee = re.split(r"['.]", value)[0]
        elif key == "calls":
            counts["calls", callee] += int(value.split()[0])
            next(lines)  # the call's inclusive cost, which its callee already accounts for
        elif line[:1].isdigit():
            for event, cost in zip(events, line.split()[1:]):
                counts[event, function] += int(cost)
                if event == "Ge" and in_pool:
                    counts["pools", function] += int(cost)
    return counts


def profile(program, workload, size):
    # Valgrind runs one thread at a time, so to sysmon a running thread can look blocked. Without
    # asynchronous preemption it keeps its P; the fast paths are the same.
    environment = default_settings() | {"GORO_MAXPROCS": "1", "GORO_DEBUG": "asyncpreemptoff=1"}
    with tempfile.TemporaryDirectory() as folder:
        output_of(["valgrind", "--tool=callgrind", "--separate-threads=yes", "--collect-bus=yes",
                   "--compress-strings=no", "--compress-pos=no",
                   f"--callgrind-out-file={folder}/out", program, workload, size],
                  120, env=environment)
        threads = [path.read_text() for path in Path(folder).glob("out-*")]
    ours = [text for text in threads if f"\nob={program}\n" in text]
    if not ours:
        raise Failed(f"callgrind saw no thread run {program}")
    return sum(map(read_profile, ours), Counter())


def per_operation(program, workload):
    small, large = (profile(program, workload, size) for size in (SMALL, LARGE))
    return {key: (large[key] - small[key]) / (LARGE - SMALL) for key in {*small, *large}}


def total(counts, event):
    return sum(count for (kind, _), count in counts.items() if kind == event)


def by_function(counts, event):
    ranked = sorted(((count, function) for (kind, function), count in counts.items()
                     if kind == event and count >= 0.005), reverse=True)
    return ", ".join(f"{function} {count:.2f}" for count, function in ranked[:8])


def compiler():
    return f"gcc {output_of(['gcc', '-dumpversion']).strip()} on {platform.machine()}"


def build_workloads(build):
    output_of(["cmake", "-S", ROOT, "-B", build, "-DCMAKE_C_COMPILER=gcc", "-DBUILD_TESTING=OFF",
               "-DGORO_EXAMPLES=OFF", f"-DCMAKE_C_FLAGS={TIMELESS}",
               f"-DCMAKE_PROJECT_goro_INCLUDE={ROOT}/bench/fast_paths.cmake"])
    output_of(["cmake", "--build", build, "--target", "bench_goro", "-j", os.cpu_count()])
    return build / "bench/bench_goro"


def check_locks(build):
    build /= "lock_counts"
    output_of(["cmake", "-S", ROOT / "bench/lock_counts", "-B", build, "-DCMAKE_C_COMPILER=gcc"])
    output_of(["cmake", "--build", build, "-j", os.cpu_count()])
    return report.check(build / "lock_counts")


def check(build):
    return check_locks(build) or check_budgets(build)


def check_budgets(build):
    budgets = json.loads(BUDGETS.read_text())
    if budgets["compiler"] != compiler():
        print(f"skipped: the budgets are for {budgets['compiler']}, and this is {compiler()}")
        return SKIPPED
    program = build_workloads(build)
    exceeded = False
    print(f"{'Instructions an operation':28} {'counted':>8} {'budget':>8}")
    for path, workload in PATHS.items():
        counts = per_operation(program, workload)
        counted, budget = total(counts, "Ir"), budgets["instructions"][path]
        over = counted > budget
        print(f"{path:28} {counted:8.1f} {budget:8}"
              + (f"  OVER: {by_function(counts, 'Ir')}" if over else ""))
        exceeded |= over
    if exceeded:
        print("If the cost is intended, run bench/fast_paths.py refresh and commit the budgets.")
    return int(exceeded)


def refresh(build):
    program = build_workloads(build)
    budgets = {path: round(total(per_operation(program, workload), "Ir") * HEADROOM) + 1
               for path, workload in PATHS.items()}
    text = json.dumps({"compiler": compiler(), "instructions": budgets}, indent=2)
    BUDGETS.write_text(text + "\n")
    print(text)
    return 0


def sharing(build):
    program = build_workloads(build)
    # What was inlined or renamed would count as never used.
    if SCHEDULER_LOCK not in output_of(["nm", program.parent.parent / "libgoro.so"]).split():
        raise Failed(f"the library has no function {SCHEDULER_LOCK} whose calls could be counted")
    for pool in GLOBAL_POOLS:
        if not (ROOT / pool).exists():
            raise Failed(f"{pool} is gone: update GLOBAL_POOLS")
    print(f"{'For one operation':28} instructions  scheduler's lock  pools' locks  all locked")
    for path, workload in PATHS.items():
        counts = per_operation(program, workload)
        print(f"{path:28} {total(counts, 'Ir'):12.1f} "
              f"{counts.get(('calls', SCHEDULER_LOCK), 0):17.4f} {total(counts, 'pools'):13.4f} "
              f"{total(counts, 'Ge'):11.2f}  {by_function(counts, 'Ge')}")
    return 0


def main():
    commands = {"check": check, "locks": check_locks, "budgets": check_budgets,
                "refresh": refresh, "sharing": sharing}
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--build", type=Path, default=ROOT / "build-fast-paths",
                        help="where to build")
    options = parser.parse_args()
    return commands[options.command](options.build.resolve())


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Absent, Failed, TooSlow) as trouble:
        sys.exit(f"fast_paths: {trouble}")
