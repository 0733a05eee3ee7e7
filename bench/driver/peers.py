"""Building and starting each runtime's workloads."""

import json
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from . import http_load
from .process import Absent, Failed, output_of, parse_figures

SOURCE = Path(__file__).resolve().parent.parent
GO_SETTINGS = ("GOMAXPROCS", "GODEBUG", "GOGC", "GOMEMLIMIT")
TREES = {"trees": 0, "trees-parked": 2000}  # how many goroutines or threads only wait
TREE_TASKS = 8


def default_settings():
    """The environment, less whatever would steer a runtime."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(("GORO_", "OMP_", "GOMP_", "GC_")) and name not in GO_SETTINGS}


def is_stale(product, sources):
    return not product.exists() or any(
        source.stat().st_mtime > product.stat().st_mtime for source in sources)


def cmake_program(build, target, rebuild):
    """The path of one of CMake's programs, or None if this build does not have it."""
    listing = (build / "bench/programs.txt").read_text().splitlines()
    path = dict(line.split(" ", 1) for line in listing).get(target)
    if path and rebuild:
        output_of(["cmake", "--build", build, "--target", target])
    return path and Path(path)


def measure_trees(program, environment, run, limit):
    """The size is that of the largest tree, so that it scales as other sizes do."""
    if program is None:
        raise Absent("it needs the package libgc-dev")
    depth = max(4, run.size.bit_length() - 1)
    said = output_of([program, depth, TREE_TASKS, TREES[run.workload]], limit, env=environment)
    nodes = (2 << depth) - 1 + sum(
        (1 << depth - level + 4) // TREE_TASKS * TREE_TASKS * ((2 << level) - 1)
        for level in range(4, depth + 1, 2))
    found = re.match(rf"{nodes} nodes, (\d+) collections, ([\d.]+) s", said)
    if not found:
        raise Failed(f"expected {nodes} nodes, not {said!r}")
    return {"ns": float(found[2]) * 1e9 / nodes, "collections": int(found[1])}


class Peer:
    """A program that takes WORKLOAD SIZE [WORK_NS], or --list.

    A subclass's constructor builds what the `needed` workloads take, or raises Absent."""

    def __init__(self, program, version, **others):
        self.program = program
        self.version = version
        self.others = others  # the HTTP server and binary trees are programs of their own
        self.workloads = set(output_of([program, "--list"]).split())
        if "server" in others:
            self.workloads |= set(http_load.WORKLOADS)
        if "trees" in others:
            self.workloads |= set(TREES)

    def can_run(self, run):
        return run.workload in self.workloads

    def settings(self, run, is_default):
        return {"BENCH_THREADS": str(run.procs)}

    def command(self, run):
        return [self.program]

    def measure(self, run, is_default, limit):
        environment = default_settings() | self.settings(run, is_default)
        if run.workload in http_load.WORKLOADS:
            return http_load.measure(self.others["server"], environment, run, limit)
        if run.workload in TREES:
            return measure_trees(self.others["trees"], environment, run, limit)
        command = [*self.command(run), run.workload, run.size, *([run.work] if run.work else [])]
        return parse_figures(output_of(command, limit, env=environment))


class Goro(Peer):
    title = "goro"

    def __init__(self, build, needed, rebuild):
        if rebuild:
            output_of(["cmake", "--build", build, "--target", "bench_goro"])
        cache = (build / "CMakeCache.txt").read_text()
        settings = re.findall(r"^(CMAKE_BUILD_TYPE|GORO_CHECKED|GORO_SANITIZE\w*):\w+=(.+)$", cache,
                              re.MULTILINE)
        super().__init__(
            build / "bench/bench_goro",
            " ".join(f"{name}={value}" for name, value in settings if value != "OFF"),
            server=cmake_program(build, "http_server", rebuild and needed & {*http_load.WORKLOADS}),
            trees=cmake_program(build, "bench_trees_goro", rebuild and needed & {*TREES}))

    def step_ns(self):
        return output_of([self.program, "--step-ns"]).strip()

    def default_procs(self):
        return int(output_of([self.program, "--procs"], env=default_settings()))

    def settings(self, run, is_default):
        return (({} if is_default else {"GORO_MAXPROCS": str(run.procs)})
                | ({} if run.preemption else {"GORO_DEBUG": "asyncpreemptoff=1"}))

    def command(self, run):
        return [self.program, *["--refuse-perf"] * run.refuse_perf]


class Go(Peer):
    title = "Go"
    WITH_CGO = "pthread-mutex"

    def __init__(self, build, needed, rebuild):
        named = os.environ.get("GO") or "go"
        go = shutil.which(named) or shutil.which("go", path=named)
        if not go:
            raise Absent(f"'{named}' was not found; put Go 1.25 or later on PATH, or name it in GO")
        go = os.path.abspath(go)
        version = output_of([go, "env", "GOVERSION"]).strip()
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < (1, 25):
            raise Absent(f"{version} is older than 1.25")

        def built(name, folder, is_needed, cgo=False):
            product = build / "bench" / version.split()[0] / name
            sources = sorted((SOURCE / folder).glob("*.go"))
            if is_needed and is_stale(product, sources):
                output_of([go, "build", "-buildvcs=false", "-o", product, *sources],
                          env={"CC": "cc"} | os.environ | {"CGO_ENABLED": str(int(cgo))})
                product.touch()
            return product

        super().__init__(
            built("workloads", "go", True), version,
            server=built("httpserver", "go/httpserver", needed & {*http_load.WORKLOADS}),
            trees=built("trees", "trees/go", needed & {*TREES}),
            cgo=built("workloads-cgo", "go", self.WITH_CGO in needed, cgo=True))
        self.workloads.add(self.WITH_CGO)

    def settings(self, run, is_default):
        return (({} if is_default else {"GOMAXPROCS": str(run.procs)})
                | ({} if run.preemption else {"GODEBUG": "asyncpreemptoff=1"}))

    def command(self, run):
        return [self.others["cgo"] if run.workload == self.WITH_CGO else self.program]


class Tokio(Peer):
    title = "Tokio"
    REGISTRY = Path("/usr/share/cargo/registry")

    def __init__(self, build, needed, rebuild):
        crates = sorted(self.REGISTRY.glob("tokio-1.*"))
        if not crates or not shutil.which("cargo"):
            raise Absent("it needs the packages cargo and librust-tokio-dev")
        # Cargo writes its lock file beside the manifest, so it works on a copy.
        copy = build / "bench/tokio"
        shutil.copytree(SOURCE / "tokio", copy, dirs_exist_ok=True)
        (copy / ".cargo").mkdir(exist_ok=True)
        (copy / ".cargo/config.toml").write_text(
            '[source.crates-io]\nreplace-with = "debian"\n'
            f'[source.debian]\ndirectory = "{self.REGISTRY}"\n')
        output_of(["cargo", "build", "--release", "--offline", "--target-dir", "target"], cwd=copy)
        super().__init__(copy / "target/release/workloads", crates[-1].name)


class Boost(Peer):
    title = "Boost.Fiber"

    def __init__(self, build, needed, rebuild):
        compiler = shlex.split(os.environ.get("CXX") or "c++")
        try:
            probe = "#include <boost/fiber/detail/config.hpp>\n#include <boost/version.hpp>\n"
            (build / "bench/boost_probe.cpp").write_text(probe + "BOOST_LIB_VERSION\n")
            expanded = output_of([*compiler, "-E", "-P", build / "bench/boost_probe.cpp"])
        except (Absent, Failed):
            raise Absent("it needs a C++ compiler and the package libboost-fiber-dev") from None
        program, measure = build / "bench/bench_boost", SOURCE / "goro/measure.c"
        if is_stale(program, [*(SOURCE / "boost").iterdir(), measure]):
            output_of([*compiler, "-O2", "-DNDEBUG", "-pthread", SOURCE / "boost/workloads.cpp",
                       "-x", "c", measure, "-o", program, "-lboost_fiber", "-lboost_context"])
        super().__init__(program, "Boost " + expanded.split()[-1].strip('"').replace("_", "."))


class Pthread(Peer):
    title = "pthread"

    def __init__(self, build, needed, rebuild):
        super().__init__(
            cmake_program(build, "bench_pthread", rebuild), "",
            trees=cmake_program(build, "bench_trees_pthread", rebuild and needed & {*TREES}))


class OneProgram(Peer):
    """A peer that is one of CMake's targets, which exists if `needs` is installed."""

    target = needs = None

    def __init__(self, build, needed, rebuild):
        program = cmake_program(build, self.target, rebuild)
        if not program:
            raise Absent(f"it needs {self.needs}")
        super().__init__(program, "")


class Epoll(OneProgram):
    title, target = "Bare epoll", "bench_epoll"


class Uring(OneProgram):
    title, target, needs = "Bare io_uring", "bench_uring", "the package liburing-dev"


class OpenMP(OneProgram):
    title, target, needs = "OpenMP", "bench_openmp", "a compiler with OpenMP"

    def settings(self, run, is_default):
        return {"OMP_NUM_THREADS": str(run.procs)}


class DynamicOpenMP(OpenMP):
    title = "OpenMP, dynamic"

    def command(self, run):
        return [self.program, "--dynamic"]


class Fio:
    title = "fio"
    DEPTHS = {"direct-64": 64, "direct-1000": 1000}

    def __init__(self, build, needed, rebuild):
        self.version = output_of(["fio", "--version"]).strip()

    def can_run(self, run):
        return run.workload in self.DEPTHS

    def measure(self, run, is_default, limit):
        with tempfile.TemporaryDirectory() as folder:
            said = output_of(
                ["fio", "--name=direct", "--size=16m", "--rw=randread", "--bs=4k", "--direct=1",
                 "--norandommap", "--ioengine=io_uring", f"--iodepth={self.DEPTHS[run.workload]}",
                 f"--io_size={4 * run.size}k", "--output-format=json"], limit, cwd=folder)
        read = json.loads(said[said.index("{"):])["jobs"][0]["read"]
        if read["total_ios"] < run.size or not read["iops"]:
            raise Failed(f"fio made {read['total_ios']} reads of {run.size}")
        return {"ns": 1e9 / read["iops"]}


KINDS = {"goro": Goro, "go": Go, "tokio": Tokio, "boost": Boost, "pthread": Pthread,
         "epoll": Epoll, "uring": Uring, "openmp": OpenMP, "openmp-dynamic": DynamicOpenMP,
         "fio": Fio}
TITLES = {name: kind.title for name, kind in KINDS.items()}
FLOORS = ("epoll", "uring", "fio")  # they show what the kernel costs, and are no rivals
