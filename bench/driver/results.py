"""Taking the samples, and judging them."""

import dataclasses
import statistics
import sys

from .process import Absent, Failed, TooSlow

DEFAULT = "default"


class Session:
    """Runs rows on peers, a round at a time, each distinct process once a round."""

    def __init__(self, peers, default_procs, scale, limit):
        self.peers = peers
        self.default_procs = default_procs
        self.scale = scale
        self.limit = limit
        self.figures = {}  # process -> the figures of each round
        self.troubles = {}  # process -> why it is not run again

    def count(self, procs):
        return self.default_procs if procs == DEFAULT else procs

    def processes(self, name, row, procs):
        """The one or two processes behind a cell, or none if the peer has no such workload."""
        runs = [dataclasses.replace(run, procs=self.count(run.procs or procs))
                for run in (row.run, row.over) if run]
        if not all(self.peers[name].can_run(run) for run in runs):
            return []
        # Only goro uses perf events, so the others' plain run serves for both rows.
        return [(name, dataclasses.replace(run, size=max(1, round(run.size * self.scale)),
                                           refuse_perf=run.refuse_perf and name == "goro"))
                for run in runs]

    def run_once(self, process):
        name, run = process
        try:
            figures = self.peers[name].measure(run, run.procs, run.procs == self.default_procs,
                                               self.limit)
            self.figures.setdefault(process, []).append(figures)
        except (Absent, Failed, TooSlow) as trouble:
            self.troubles[process] = trouble
            print(f"\n{name}, {run.workload} {run.size} on {run.procs} Ps: {trouble}",
                  file=sys.stderr)

    def run_round(self, number, cases):
        # Taking turns to go first spreads out whatever one process leaves behind for the next.
        names = list(self.peers)
        names = names[number % len(names):] + names[:number % len(names)]
        due = dict.fromkeys(process for row, procs in cases for name in names
                            for process in self.processes(name, row, procs))
        for process in due:
            if process not in self.troubles:
                if sys.stderr.isatty():
                    print(f"\r\033[Kround {number + 1}: {process[1].workload}, {process[0]}",
                          end="", file=sys.stderr, flush=True)
                self.run_once(process)
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def cell(self, row, processes):
        for trouble in filter(None, map(self.troubles.get, processes)):
            status = {Absent: "absent", Failed: "failed", TooSlow: "slow"}[type(trouble)]
            return {"status": status, "detail": str(trouble)}
        series = [[figures[row.figure] for figures in self.figures[p]] for p in processes]
        samples = [a / b for a, b in zip(*series)] if row.over else series[0]
        median = statistics.median(samples)
        first = self.figures[processes[0]]
        return {"status": "ok", "median": median, "samples": samples,
                "spread": (max(samples) - min(samples)) / 2 / median if median else 0,
                "figures": {figure: statistics.median(each[figure] for each in first)
                            for figure in first[0]}}

    def result(self, row, procs):
        cells = {name: self.cell(row, processes) for name in self.peers
                 if (processes := self.processes(name, row, procs))}
        ours = cells["goro"].get("median")
        for name, cell in cells.items():
            if name != "goro" and ours and cell.get("median") and not row.over:
                theirs = cell["median"]
                cell["ratio"] = ours / theirs if row.higher_is_better else theirs / ours
        judged = self.count(procs) == self.default_procs or bool(row.run.procs)
        counts = dict.fromkeys(run.procs for _, run in self.processes("goro", row, procs))
        return {"key": row.key, "title": row.title, "unit": row.unit, "headline": judged,
                "procs": "/".join(map(str, counts)), "peers": cells,
                "targets": list(judge(row, cells)) if judged else []}


def judge(row, cells):
    """Each of the row's targets, met or not; None where something was not measured."""
    ours = cells["goro"].get("median")
    broken = cells["goro"]["status"] not in ("ok", "absent")

    def target(text, value, meets):
        return {"target": text, "met": False if broken else None if value is None else meets(value)}

    if row.times_go:
        text = f"{row.times_go:g}x Go" if row.times_go >= 1 else f"1/{1 / row.times_go:g} of Go"
        yield target(text, cells.get("go", {}).get("ratio"), lambda ratio: ratio >= row.times_go)
    if row.at_most:
        yield target(f"at most {row.at_most:,g}", ours, lambda value: value <= row.at_most)
    if row.at_least:
        yield target(f"at least {row.at_least:,g}", ours, lambda value: value >= row.at_least)
    for name, title in (("tokio", "Tokio"), ("boost", "Boost.Fiber")):
        if row.ahead and name in cells:
            outlasted = ours is not None and cells[name]["status"] == "slow"
            ratio = float("inf") if outlasted else cells[name].get("ratio")
            yield target(f"ahead of {title}", ratio, lambda ratio: ratio > 1)
