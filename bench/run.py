#!/usr/bin/env python3
"""Measures goro beside Go and other peers. README.md describes the method."""

import argparse
import json
import os
import platform
import re
import resource
import sys
import time
from pathlib import Path

from driver import chart, page, peers, results, rows, table
from driver.process import Absent, Failed

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/performance.md"
PAGES = (PAGE, ROOT / "README.md")  # where blocks of figures may stand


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
    add("--only", type=words, action="extend", metavar="ROW,...",
        help="keys, their beginnings, or sections such as :work")
    add("--peers", type=words, default=list(peers.KINDS), metavar="PEER,...",
        help=f"any of {', '.join(peers.KINDS)}; goro always runs")
    add("--procs", type=p_counts, default=[results.DEFAULT], metavar="N,...",
        help="P counts, for the rows that do not fix one (default)")
    add("--rounds", type=positive(int), help="for every row (2 to 5, by the row)")
    add("--minutes", type=positive(float), default=9,
        help="leave out the rounds that would make the run longer (9)")
    add("--scale", type=positive(float), default=1, help="multiplies every size (1)")
    add("--limit", type=positive(float), default=20, metavar="SECONDS", help="for a process (20)")
    add("--list", action="store_true", help="list the rows")
    add("--build-only", action="store_true", help="build what the rows need, and stop")
    add("--no-rebuild", action="store_true", help="use goro's programs as they are")
    add("--load", type=Path, metavar="JSON", help="show an earlier run instead of measuring")
    add("--amend", action="store_true", help="put these rows into the last complete run")
    add("--update-docs", action="store_true", help="rewrite the figures and the chart in docs/")
    options = parser.parse_args()
    options.build = options.build.resolve()
    try:
        options.rows = rows.choose(options.only) if options.only else rows.ROWS
    except ValueError as error:
        parser.error(str(error))
    for name in set(options.peers) - set(peers.KINDS):
        parser.error(f"no peer is called '{name}'; there are {', '.join(peers.KINDS)}")
    options.complete = options.build / "bench/results.json"
    if options.amend and not options.complete.exists():
        parser.error(f"--amend needs a complete run in {options.complete}")
    is_standard = options.scale == 1 and options.procs == [results.DEFAULT]
    options.is_whole = is_standard and (options.amend or not options.only)
    if (options.update_docs or options.amend) and not options.is_whole:
        parser.error("--update-docs and --amend need every row, at its own size and P count")
    if options.update_docs:
        try:
            page.check([path.read_text() for path in PAGES])
        except ValueError as error:
            parser.error(str(error))
    return options


def describe_machine():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    kernel = re.match(r"[\d.]*", platform.release())[0]
    return (f"{len(os.sched_getaffinity(0))} CPUs, {model[1] if model else platform.machine()}, "
            f"Linux {kernel}")


def build_peers(options):
    if not (options.build / "CMakeCache.txt").exists():
        sys.exit(f"{options.build} is not configured: run cmake -S {ROOT} -B {options.build}")
    needed = {row.run.workload for row in options.rows}
    wanted = {name for row in options.rows for name in row.peers} & set(options.peers)
    built, absent = {}, {}
    for name, kind in peers.KINDS.items():
        if name == "goro" or name in wanted:
            try:
                built[name] = kind(options.build, needed, not options.no_rebuild)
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
    cases = [(row, procs) for row in options.rows
             for procs in (counts[:1] if row.run.procs else counts)]
    start = time.monotonic()
    session.run_all(cases, options.rounds, 60 * options.minutes)
    print(f"Measured in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return {"machine": describe_machine(), "procs": ", ".join(map(str, counts)),
            "scale": options.scale, "absent": absent,
            "peers": {name: peer.version for name, peer in built.items()},
            "rows": [session.result(row, procs) for row, procs in cases]}


def load(path):
    report = json.loads(path.read_text())
    return report | {"rows": [result for result in report["rows"] if result["key"] in rows.BY_KEY]}


def save(report, path):
    path.write_text(json.dumps(report, indent=1) + "\n")
    print(f"Wrote {path}")
    if picture := chart.svg(report):
        path.with_suffix(".svg").write_text(picture)
        print(f"Wrote {path.with_suffix('.svg')}")


def update_docs(report):
    if report["scale"] != 1 or [result["key"] for result in report["rows"]] != list(rows.BY_KEY):
        sys.exit("--update-docs needs every row, at its own size and P count")
    if not (picture := chart.svg(report)):
        sys.exit("--update-docs needs Go's figures")
    for path in PAGES:
        path.write_text(page.filled(path.read_text(), report))
    PAGE.with_suffix(".svg").write_text(picture)


def main():
    options = parse_arguments()
    if options.list:
        print("\n".join(f":{row.section:9} {row.key:29} {row.title}" for row in options.rows))
        return 0
    if options.build_only:
        build_peers(options)
        return 0
    report = load(options.load) if options.load else measure(options)
    print(table.text(report))
    if options.amend:
        report = results.amended(load(options.complete), report)
    if options.amend or not options.load:
        # A partial run leaves the last complete one in place.
        save(report, options.complete.with_stem("results" if options.is_whole else "partial"))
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
