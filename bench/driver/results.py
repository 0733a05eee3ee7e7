"""Taking the samples, and comparing them."""

import dataclasses
import statistics
import sys
import time

from . import rows
from .process import Absent, Failed, TooSlow

DEFAULT = "default"
LEAST_DOUBT = 0.02  # a few samples can agree more closely than the next run will
SHARE_BEFORE_LARGE = 0.7  # of the time allowed; the rest is kept for the large workloads


class Session:
    """Runs rows on peers, a round at a time, each distinct process once a round."""

    def __init__(self, peers, default_procs, scale, limit):
        self.peers = peers
        self.default_procs = default_procs
        self.scale = scale
        self.limit = limit
        self.figures = {}  # process -> the figures of each round
        self.seconds = {}  # process -> how long it last took
        self.troubles = {}  # process -> why it is not run again

    def count(self, procs):
        return self.default_procs if procs == DEFAULT else procs

    def processes(self, name, row, procs):
        """The one or two processes behind a cell, or none if the peer has no part in the row."""
        runs = [dataclasses.replace(run, size=max(1, round(run.size * self.scale)),
                                    procs=self.count(run.procs or procs))
                for run in (row.run, row.over) if run]
        takes_part = name in ("goro", *row.peers) and all(map(self.peers[name].can_run, runs))
        return [(name, run) for run in runs] if takes_part else []

    def due(self, number, cases, rounds):
        # Taking turns to go first spreads out whatever one process leaves behind for the next.
        due = []
        for row, procs in cases:
            names = [name for name in self.peers if self.processes(name, row, procs)]
            first = number % len(names)
            if number < (rounds or row.rounds):
                due += [process for name in names[first:] + names[:first]
                        for process in self.processes(name, row, procs)]
        return [process for process in dict.fromkeys(due) if process not in self.troubles]

    def run_once(self, process):
        name, run = process
        start = time.monotonic()
        try:
            figures = self.peers[name].measure(run, run.procs == self.default_procs, self.limit)
            self.figures.setdefault(process, []).append(figures)
        except (Absent, Failed, TooSlow) as trouble:
            self.troubles[process] = trouble
            print(f"\n{name}, {run.workload} {run.size} on {run.procs} Ps: {trouble}",
                  file=sys.stderr)
        self.seconds[process] = time.monotonic() - start

    def run_rounds(self, cases, rounds, deadline):
        """Every case gets one round; it gets the others only if they fit before the deadline."""
        for number in range(rounds or max((row.rounds for row, _ in cases), default=0)):
            due = self.due(number, cases, rounds)
            if number > 0 and time.monotonic() + sum(map(self.seconds.get, due)) > deadline:
                print(f"No time for round {number + 1}; --minutes allows more", file=sys.stderr)
                return
            for process in due:
                if sys.stderr.isatty():
                    print(f"round {number + 1}: {process[1].workload}, {process[0]}\033[K",
                          end="\r", file=sys.stderr, flush=True)
                self.run_once(process)

    def run_all(self, cases, rounds, seconds):
        start = time.monotonic()
        large = [case for case in cases if case[0].run.workload in rows.LARGE]
        self.run_rounds([case for case in cases if case not in large], rounds,
                        start + seconds * (SHARE_BEFORE_LARGE if large else 1))
        self.run_rounds(large, rounds, start + seconds)
        if sys.stderr.isatty():
            print("\033[K", end="", file=sys.stderr, flush=True)

    def cell(self, row, processes):
        for trouble in filter(None, map(self.troubles.get, processes)):
            status = {Absent: "absent", Failed: "failed", TooSlow: "slow"}[type(trouble)]
            return {"status": status, "detail": str(trouble)}
        series = [[figures[row.figure] for figures in self.figures[p]] for p in processes]
        samples = [a / b for a, b in zip(*series)] if row.over else series[0]
        median = statistics.median(samples)
        first = self.figures[processes[0]]
        return {"status": "ok", "median": median, "samples": samples,
                "spread": (max(samples) - min(samples)) / 2 / abs(median) if median else 0,
                "process_seconds": sum(map(self.seconds.get, processes)),
                "figures": {figure: statistics.median(each[figure] for each in first)
                            for figure in first[0]}}

    def result(self, row, procs):
        cells = {name: self.cell(row, processes) for name in self.peers
                 if (processes := self.processes(name, row, procs))}
        for name, cell in cells.items():
            if name != "goro" and not row.over:
                cell |= compare(cells["goro"], cell, row.higher_is_better)
        counts = dict.fromkeys(run.procs for _, run in self.processes("goro", row, procs))
        return {"key": row.key, "procs": "/".join(map(str, counts)), "peers": cells}


def compare(ours, theirs, higher_is_better):
    """How many times better goro does, and whether the spreads leave that in doubt."""
    if ours.get("median", 0) <= 0 or theirs.get("median", 0) <= 0:
        return {}
    ratio = (ours["median"] / theirs["median"]) ** (1 if higher_is_better else -1)
    doubt = max(ours["spread"] + theirs["spread"], LEAST_DOUBT)
    outcome = "ahead" if ratio > 1 + doubt else "behind" if ratio < 1 / (1 + doubt) else "level"
    return {"ratio": ratio, "doubt": doubt, "outcome": outcome}


def amended(old, new):
    """The old report, with the new one's rows in place of its own."""
    by_key = {result["key"]: result for result in old["rows"] + new["rows"]}
    peers = old["peers"] | new["peers"]
    return old | {"peers": peers, "rows": [by_key[key] for key in rows.BY_KEY if key in by_key],
                  "absent": {name: why for name, why in old["absent"].items() if name not in peers}}
