#!/usr/bin/env python3
"""Measures goro beside Go, Tokio and Boost.Fiber. README.md describes the method."""

import argparse
import json
import os
import platform
import re
import resource
import sys
from pathlib import Path

from driver import chart, peers, results, rows, table
from driver.process import Absent, Failed

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/performance.md"
BEGIN, END = "<!-- figures: begin -->", "<!-- figures: end -->"


def words(text):
    return text.lower().replace(",", " ").split()


def positive(kind):
    def number(text):
        if not 0 < kind(text) < float("inf"):
            raise ValueError
        return kind(text)
    number.__name__ = f"positive {kind.__name__}"
    return number


def p_counts(text):
    counts = [word if word == results.DEFAULT else int(word) for word in words(text)]
    if not counts or any(count not in (results.DEFAULT, *range(1, 1025)) for count in counts):
        raise ValueError
    return counts


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build", help="a configured CMake build directory")
    add("--only", type=words, action="extend", metavar="ROW,...", help="keys, or their beginnings")
    add("--peers", type=words, default=list(peers.KINDS), metavar="PEER,...",
        help=f"any of {', '.join(peers.KINDS)}; goro always runs")
    add("--procs", type=p_counts, default=[results.DEFAULT, 1], metavar="N,...",
        help="P counts (default,1)")
    add("--rounds", type=positive(int), default=5, help="(5)")
    add("--scale", type=positive(float), default=1, help="multiplies every size (1)")
    add("--limit", type=positive(float), default=10, metavar="SECONDS", help="for a process (10)")
    add("--list", action="store_true", help="list the rows")
    add("--no-rebuild", action="store_true", help="use goro's programs as they are")
    add("--load", type=Path, metavar="JSON", help="show an earlier run instead of measuring")
    add("--update-docs", action="store_true", help="rewrite the table and the chart in docs/")
    options = parser.parse_args()
    options.build = options.build.resolve()
    try:
        options.rows = rows.choose(options.only) if options.only else rows.ROWS
    except ValueError as error:
        parser.error(str(error))
    for name in set(options.peers) - set(peers.KINDS):
        parser.error(f"no peer is called '{name}'; there are {', '.join(peers.KINDS)}")
    if options.update_docs:
        page = PAGE.read_text() if PAGE.exists() else ""
        if END not in page.partition(BEGIN)[2]:
            parser.error(f"{PAGE} must hold the line {BEGIN} and, after it, {END}")
        if options.only or options.scale != 1:
            parser.error("--update-docs needs every row at its full size")
    return options


def describe_machine():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    kernel = re.match(r"[\d.]*", platform.release())[0]
    return (f"{len(os.sched_getaffinity(0))} CPUs, {model[1] if model else platform.machine()}, "
            f"Linux {kernel}")


def build_peers(options):
    if not (options.build / "CMakeCache.txt").exists():
        sys.exit(f"{options.build} is not configured: run cmake -S {ROOT} -B {options.build}")
    needs_http = any(row.run.workload == "http" for row in options.rows)
    built, absent = {}, {}
    for name, kind in peers.KINDS.items():
        if name == "goro" or name in options.peers:
            try:
                built[name] = kind(options.build, needs_http, not options.no_rebuild)
            except Absent as reason:
                if name == "goro":
                    raise
                absent[name] = str(reason)
                print(f"{peers.TITLES[name]} is absent: {reason}", file=sys.stderr)
    return built, absent


def measure(options):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    built, absent = build_peers(options)
    # Every program does the same steps of work, and keeps its files on the build's disk.
    os.environ["BENCH_STEP_NS"] = built["goro"].step_ns()
    os.environ["TMPDIR"] = str(options.build / "bench")
    session = results.Session(built, built["goro"].default_procs(), options.scale, options.limit)
    counts = list(dict.fromkeys(map(session.count, options.procs)))
    cases = [(row, procs) for index, procs in enumerate(counts) for row in options.rows
             if row.sweep or index == 0]
    for large in (False, True):
        part = [case for case in cases if (case[0].run.workload in rows.LARGE) == large]
        for number in range(options.rounds):
            session.run_round(number, part)
    return {"machine": describe_machine(), "rounds": options.rounds, "scale": options.scale,
            "peers": {name: peer.version for name, peer in built.items()}, "absent": absent,
            "rows": [session.result(row, procs) for row, procs in cases]}


def update_docs(report):
    if report["scale"] != 1 or {r["key"] for r in report["rows"]} != {r.key for r in rows.ROWS}:
        sys.exit("--update-docs needs every row at its full size")
    before, _, rest = PAGE.read_text().partition(BEGIN)
    PAGE.write_text(f"{before}{BEGIN}\n{table.markdown(report)}\n{END}{rest.partition(END)[2]}")
    PAGE.with_suffix(".svg").write_text(chart.svg(report))


def main():
    options = parse_arguments()
    if options.list:
        print("\n".join(f"{row.key:20} {row.title}" for row in options.rows))
        return 0
    report = json.loads(options.load.read_text()) if options.load else measure(options)
    print(table.text(report))
    if not options.load:
        # A partial run leaves the last complete one in place.
        stem = options.build / "bench" / ("partial" if options.only else "results")
        stem.with_suffix(".json").write_text(json.dumps(report, indent=1) + "\n")
        stem.with_suffix(".svg").write_text(chart.svg(report))
        print(f"Wrote {stem}.json and {stem}.svg")
    if options.update_docs:
        update_docs(report)
    cells = [(name, cell) for row in report["rows"] for name, cell in row["peers"].items()]
    return int(any(cell["status"] == "failed" or (name, cell["status"]) == ("goro", "slow")
                   for name, cell in cells))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Absent, Failed, OSError, json.JSONDecodeError) as trouble:
        sys.exit(f"bench: {trouble}")
    except KeyboardInterrupt:
        sys.exit(130)
