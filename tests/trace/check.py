"""Runs the scenarios of program.c and reads their traces: check.py PROGRAM CHECK"""

import codecs
import json
import os
import pathlib
import random
import re
import signal
import subprocess
import sys
import tempfile
import time

from reader import Trace

PROGRAM = os.path.abspath(sys.argv[1])


def launch(scenario, procs=2, path="trace.json", **variables):
    environment = dict(os.environ, GORO_MAXPROCS=str(procs), **variables)
    if path:
        environment["GORO_TRACE"] = path
    return subprocess.Popen([PROGRAM, scenario], env=environment, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE)


def finish(process, status=0, messages=0):
    """Returns goro's messages."""
    try:
        errors = process.communicate(timeout=40)[1].decode(errors="replace")
    finally:
        process.kill()
    lines = [line for line in errors.splitlines() if line.startswith("goro: ")]
    assert process.returncode == status, (process.returncode, errors)
    assert messages is None or len(lines) == messages, errors
    return "\n".join(lines)


def read(path="trace.json"):
    trace = Trace(pathlib.Path(path).read_bytes())
    assert all(s.end is not None for s in trace.slices)
    vague = [s for s in trace.slices
             if "goroutine" in s.args and s.args.get("until") == "released the P"]
    assert not vague, vague
    return trace


def run(scenario, **options):
    finish(launch(scenario, **options))
    return read()


def names(things):
    return [thing.name for thing in things]


def check_slices_and_arrows():
    for procs in 1, 2, 8:
        trace = run("rally", procs=procs)
        assert trace.dropped == 0
        assert {s.track for s in trace.named("serve")} <= {f"P{id}" for id in range(procs)}
        spawns = {a.target.name: a.source for a in trace.arrows if a.name == "spawn"}
        assert spawns.pop("main").track == "M0"
        assert names(spawns.values()) == ["main"] * 3
        unnamed, = set(spawns) - {"serve", "answer"}
        assert unnamed == f"goroutine {trace.named(unnamed)[0].args['goroutine']}"

        wakers = {id(a.target): a.source.name for a in trace.arrows if a.name == "wake"}
        waits = 0
        for name, partner in ("serve", "answer"), ("answer", "serve"):
            slices = sorted(trace.named(name), key=lambda s: s.start)
            for earlier, later in zip(slices, slices[1:]):
                waited = earlier.args.get("until", "").startswith("chan ")
                assert wakers.get(id(later)) == (partner if waited else None), (earlier, later)
                waits += waited
        assert waits == 200 or waits == 201, waits  # one for each meeting, and perhaps the close
        assert trace.named(unnamed)[-1].args["until"] == "exit"


def endings(trace, name):
    return [s.args["until"] for s in trace.named(name)]


def first_ended_by(trace, name, until):
    return next(s for s in trace.named(name) if s.args["until"] == until)


def machine_slice_after(trace, run):
    """What the M that had this slice of a P did next."""
    return next(s for s in trace.on(f"M{run.args['M']}") if s.start >= run.end)


def marks_during(trace, name, run):
    return [mark for mark in trace.marks if mark.name == name and run.start <= mark.start <= run.end]


def check_preemption():
    for debug, means in ("", {"CPU-time timer", "tgkill"}), ("preemptsignal=tgkill", {"tgkill"}):
        trace = run("interruptions", procs=1, GORO_DEBUG=debug)
        hog = first_ended_by(trace, "hog", "preempted")
        machine = f"M{hog.args['M']}"
        request = marks_during(trace, "preemption request", hog)[0]
        assert request.track == "sysmon" and request.args["M"] == hog.args["M"]
        assert request.args["by"] in means
        assert any(s.name == "round" and s.start <= request.start <= s.end
                   for s in trace.on("sysmon"))
        arrival = marks_during(trace, "SIGURG", hog)[-1]
        assert arrival.track == machine and arrival.start >= request.start
        assert {m.track for m in marks_during(trace, "preempted", hog)} == {"P0", machine}
        assert (machine, request.start, hog.end) in [
            (s.track, s.start, s.end) for s in trace.named("preemption pending")]
        asleep = machine_slice_after(trace, hog)
        assert (asleep.name, asleep.args["until"]) == ("hog: preempted", "got a P")


def check_preemption_with_migration():
    if "GORO_TEST_SLOW" in os.environ:
        sys.exit(77)  # under a sanitizer a goroutine keeps its thread
    trace = run("interruptions", procs=1, GORO_DEBUG="migrate=1")
    hog = first_ended_by(trace, "hog", "preempted and queued")
    assert marks_during(trace, "SIGURG", hog) and not trace.named("hog: preempted")


def check_handoff_and_world_stop():
    trace = run("interruptions", procs=1)
    block = first_ended_by(trace, "block", "hand-off")
    assert {m.track for m in marks_during(trace, "hand-off", block)} == {"P0", "sysmon"}
    assert machine_slice_after(trace, block).name == "block: without a P"
    stopped, = trace.named("world stopped")
    stopping = trace.named("world stopping")[-1]
    assert stopped.track == "world" and stopping.end == stopped.start
    assert (stopping.args["until"], stopped.args["until"]) == ("all had stopped", "started")


def check_yield():
    assert "yield" in endings(run("yields", procs=1), "yielder")
    trace = run("yields", procs=1, LOCKED="1")
    pinned = first_ended_by(trace, "yielder", "yield")
    assert machine_slice_after(trace, pinned).name == "yielder: waits for a P"


def check_stopped_threads():
    trace = run("stop", procs=1)
    stops = trace.named("world stopped")
    runs = trace.named("hog")
    expected = [(f"M{run.args['M']}", stop.start, stop.end) for stop in stops for run in runs
                if run.start <= stop.start and stop.end <= run.end]
    assert len(stops) == 3
    assert set(expected) <= {(s.track, s.start, s.end) for s in trace.named("stopped")}
    assert expected or "hand-off" in endings(trace, "hog")


def check_renewed_slice():
    trace = run("renewal", procs=1)
    first = first_ended_by(trace, "hog", "slice renewed")
    second = next(s for s in trace.on("P0") if s.start == first.end)
    assert first.args["goroutine"] == second.args["goroutine"]
    assert first.end in [s.end for s in trace.named("preemption pending")]


def check_loan():
    trace = run("loan", procs=1)
    hog = first_ended_by(trace, "hog", "loan")
    assert "P0" in {m.track for m in marks_during(trace, "loan", hog)}


def check_resize():
    trace = run("resize", procs=1)
    assert [s.args["Ps"] for s in trace.on("maxprocs")][:3] == [1, 2, 1]
    assert [s.track for s in trace.slices if s.args.get("until") == "resize"
            and "goroutine" in s.args][0] == "P1"


def check_every_run_lies_on_its_machine():
    for scenario, procs in ("rally", 2), ("interruptions", 1), ("resize", 1):
        trace = run(scenario, procs=procs)
        runs = [s for s in trace.slices if s.track[0] == "P"]
        assert runs
        for s in runs:
            assert any(held.name == f"holds {s.track}" and held.start <= s.start <= s.end <= held.end
                       for held in trace.on(f"M{s.args['M']}")), s


def check_steal():
    steals = run("steal").named("steal")
    assert steals and all(s.track == f"P{1 - s.args['from P']}" for s in steals)
    assert all(s.args["goroutines"] >= 1 for s in steals)


def check_deterministic_mode():
    for seed in "1", "2":
        trace = run("rally", GORO_SEED=seed)
        assert endings(trace, "serve")[-1] == "exit"


def check_off_makes_no_file():
    for value in "0", "off":
        finish(launch("rally", path=value))
        assert os.listdir() == []


def check_regions():
    trace = run("regions")
    outer, inner, _ = trace.regions
    assert names(trace.regions) == ["outer", "inner", "region"]
    assert outer.start <= inner.start and inner.start + 2000 <= inner.end <= outer.end
    assert outer.args == {"begun by": 0, "ended by": trace.named("ender")[0].args["goroutine"]}
    if trace.named("wait"):
        assert trace.named("wait")[0].args == {"for": "wait group"}
        assert ("ender", "woken") in [(a.source.name, a.target.name) for a in trace.arrows]


def check_hostile_names():
    given = [b'"}],{"', b"a\nb\r\t\\", b"\x01\x1b\x7f", "é漢😀\u2028".encode(), b"\xff\xfe", b"\xc3",
             b"\xc0\xaf", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xf8\x88\x80\x80",
             b"x" * 62 + "漢".encode(), b"y" * 5000, b"\x01" * 63, b"%s%n"]
    generator = random.Random(1)
    alphabet = b'"\\\n a\x80\x8f\x90\x9f\xa0\xbf\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5'
    given += [bytes(generator.choices(alphabet, k=generator.randint(1, 70))) for _ in range(200)]
    pathlib.Path("names").write_bytes(b"".join(name + b"\0" for name in given))
    codecs.register_error("each", lambda error: ("\ufffd", error.start + 1))
    expected = [name[:63].decode("utf-8", "each") for name in given]

    trace = run("names")
    assert names(trace.regions) == expected
    assert [a.target.name for a in trace.arrows if a.name == "spawn"] == expected
    # What is left when a write is killed: whole pages.
    data = pathlib.Path("trace.json").read_bytes()
    for size in range(4096, min(len(data), 65536), 4096):
        assert json.loads(data[:size] + b"]")


def check_start_and_stop():
    finish(launch("start_and_stop", path=None))
    first, second = read("first.json"), read("second.json")
    assert [(r.name, r.end is None) for r in first.regions] == [("first", False), ("across", True)]
    assert any(s.args.get("goroutine") for s in first.slices), "the hog was running all along"
    assert first.on("maxprocs") and any(s.name.startswith("holds P") for s in first.slices)
    assert names(second.regions) == ["second"]
    assert not os.path.exists("other.json")


def check_restarts_under_load():
    finish(launch("restarts", path=None))
    assert all(read(f"{i}.json").named("main") for i in range(20))


def check_buffers_are_returned_and_reused():
    finish(launch("buffer_goes_round", path=None))
    assert len(read().regions) == 10000


def check_dropped_events_are_counted():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        process = launch("flood", procs=1, path="pipe")
        assert process.stdout.readline() == b"flooded\n"
        os.set_blocking(pipe.fileno(), True)
        trace = Trace(pipe.read())
    finish(process)
    missing = 60000 - len(trace.phase("be"))
    assert missing > 0 and trace.named("events dropped")[0].track == "P0"
    # The ends of regions whose beginnings were dropped are not events; the scheduler adds a few.
    unrecorded = 30000 - len(trace.regions)
    assert missing - unrecorded <= trace.dropped <= missing - unrecorded + 1000, trace.dropped


def check_bad_path():
    os.mkfifo("unread")
    for path, reason in ("absent/trace.json", "No such file"), (".", "directory"), ("unread", ""):
        message = finish(launch("rally", path=path), messages=1)
        assert "GORO_TRACE" in message and path in message and reason in message


def check_failed_writes():
    assert "disk is full" in finish(launch("device_is_full", path=None), messages=1)
    assert names(read().regions) == ["kept"]
    assert "reader has gone" in finish(launch("reader_leaves", path=None), messages=1)
    assert "too large" in finish(launch("file_is_limited"), messages=1)
    assert 0 < len(Trace(pathlib.Path("trace.json").read_bytes()).regions) < 5000


def check_bad_ends():
    ends = {"exit": 3, "fatal": -signal.SIGABRT, "abort": -signal.SIGABRT}
    if "GORO_TEST_SLOW" not in os.environ:  # a sanitizer has SIGSEGV
        ends["segv"] = -signal.SIGSEGV
    for how, status in ends.items():
        finish(launch("ends_badly", HOW=how), status, messages=None)
        assert names(read().regions) == ["last"], how


def check_deadlock():
    if "GORO_TEST_SLOW" in os.environ:
        sys.exit(77)  # a sanitizer's own thread might wake somebody, for all that goro knows
    assert "deadlock" in finish(launch("ends_badly", HOW="deadlock"), -signal.SIGABRT, None)
    assert read().named("main")[-1].args["until"] == "chan receive"


def writer_sleeps(pid):
    for task in pathlib.Path(f"/proc/{pid}/task").iterdir():
        status = (task / "status").read_text()
        if "goro-trace" in status:
            return re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1]
    return None


def check_idle_then_killed():
    process = launch("ends_badly", HOW="sleep")
    try:
        file = pathlib.Path("trace.json")
        deadline = time.monotonic() + 30
        while not (file.exists() and b'"sleep"' in file.read_bytes()):
            assert time.monotonic() < deadline, "the trace is not written as the program runs"
            time.sleep(0.02)
        last = None
        while (now := writer_sleeps(process.pid)) != last:
            assert time.monotonic() < deadline, "the writer keeps waking"
            last = now
            time.sleep(0.3)
        assert last
    finally:
        process.kill()
    finish(process, -signal.SIGKILL)
    assert names(Trace(file.read_bytes()).regions) == ["last"]


def check_children_leave_it_alone():
    assert "another process" in finish(launch("children"), messages=1)
    trace = read()
    assert names(trace.regions) == ["before", "after"] and not trace.named("serve")


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    globals()["check_" + sys.argv[2]]()
