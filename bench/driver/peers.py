"""Building and starting each runtime's workloads."""

import os
import re
import shlex
import shutil
from pathlib import Path

from . import http_load
from .process import Absent, Failed, output_of, parse_figures

SOURCE = Path(__file__).resolve().parent.parent
TITLES = {"goro": "goro", "go": "Go", "tokio": "Tokio", "boost": "Boost.Fiber",
          "pthread": "pthread", "epoll": "Bare epoll", "uring": "Bare io_uring"}
GO_SETTINGS = ("GOMAXPROCS", "GODEBUG", "GOGC", "GOMEMLIMIT")


def default_settings():
    """The environment, less whatever would steer a runtime."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith("GORO_") and name not in GO_SETTINGS}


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


class Peer:
    """A program that takes WORKLOAD SIZE [WORK_NS], or --list. Constructing one builds it."""

    def __init__(self, program, version, server=None):
        self.program = program
        self.version = version
        self.server = server
        self.workloads = set(output_of([program, "--list"]).split())
        if server:
            self.workloads.add("http")

    def can_run(self, run):
        return run.workload in self.workloads

    def settings(self, run, procs, is_default):
        return {"BENCH_THREADS": str(procs)}

    def options(self, run):
        return []

    def measure(self, run, procs, is_default, limit):
        environment = default_settings() | self.settings(run, procs, is_default)
        if run.workload == "http":
            return http_load.measure(self.server, environment, run.size, limit)
        command = [self.program, *self.options(run), run.workload, run.size,
                   *([run.work] if run.work else [])]
        return parse_figures(output_of(command, limit, env=environment))


class Goro(Peer):
    def __init__(self, build, needs_http, rebuild):
        if rebuild:
            output_of(["cmake", "--build", build, "--target", "bench_goro"])
        cache = (build / "CMakeCache.txt").read_text()
        settings = re.findall(r"^(CMAKE_BUILD_TYPE|GORO_CHECKED|GORO_SANITIZE\w*):\w+=(.+)$", cache,
                              re.MULTILINE)
        super().__init__(build / "bench/bench_goro",
                         " ".join(f"{name}={value}" for name, value in settings if value != "OFF"),
                         cmake_program(build, "http_server", rebuild and needs_http))
        self.workloads.add("http")

    def step_ns(self):
        return output_of([self.program, "--step-ns"]).strip()

    def default_procs(self):
        return int(output_of([self.program, "--procs"], env=default_settings()))

    def settings(self, run, procs, is_default):
        return (({} if is_default else {"GORO_MAXPROCS": str(procs)})
                | ({} if run.preemption else {"GORO_DEBUG": "asyncpreemptoff=1"}))

    def options(self, run):
        return ["--refuse-perf"] if run.refuse_perf else []


class Go(Peer):
    def __init__(self, build, needs_http, rebuild):
        named = os.environ.get("GO") or "go"
        go = shutil.which(named) or shutil.which("go", path=named)
        if not go:
            raise Absent(f"'{named}' was not found; put Go 1.25 or later on PATH, or name it in GO")
        go = os.path.abspath(go)
        version = output_of([go, "env", "GOVERSION"]).strip()
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < (1, 25):
            raise Absent(f"{version} is older than 1.25")
        products = build / "bench" / version.split()[0]
        program, server = products / "workloads", products / "httpserver"
        for product, package in [(program, ".")] + [(server, "./httpserver")] * needs_http:
            if is_stale(product, (SOURCE / "go" / package).glob("*.go")):
                output_of([go, "build", "-buildvcs=false", "-o", product, package],
                          cwd=SOURCE / "go", env=os.environ | {"CGO_ENABLED": "0"})
                product.touch()
        super().__init__(program, version, server)

    def settings(self, run, procs, is_default):
        return (({} if is_default else {"GOMAXPROCS": str(procs)})
                | ({} if run.preemption else {"GODEBUG": "asyncpreemptoff=1"}))


class Tokio(Peer):
    REGISTRY = Path("/usr/share/cargo/registry")

    def __init__(self, build, needs_http, rebuild):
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
    def __init__(self, build, needs_http, rebuild):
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
    def __init__(self, build, needs_http, rebuild):
        super().__init__(cmake_program(build, "bench_pthread", rebuild), "condition variables")


class Floor(Peer):
    """A loop on one thread with no runtime, which stands beside the rows on one P."""

    def can_run(self, run):
        return run.procs == 1 and super().can_run(run)


class Epoll(Floor):
    def __init__(self, build, needs_http, rebuild):
        super().__init__(cmake_program(build, "bench_epoll", rebuild), "one thread")


class Uring(Floor):
    def __init__(self, build, needs_http, rebuild):
        program = cmake_program(build, "bench_uring", rebuild)
        if not program:
            raise Absent("it needs the package liburing-dev")
        super().__init__(program, "one thread")


KINDS = {"goro": Goro, "go": Go, "tokio": Tokio, "boost": Boost, "pthread": Pthread,
         "epoll": Epoll, "uring": Uring}
