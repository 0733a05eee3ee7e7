#!/usr/bin/env python3
"""Checks that programs built against goro 0.1 run unchanged on this library.

    tests/compat/run.py LIBRARY_FOLDER [AREA...]

goro-0.1.0.tar.xz holds files of that release, untouched: its headers and ABI, the pages that have
programs, its tests of synchronisation, and those of I/O that do not look for its epoll descriptor.
They are compiled with those headers and linked to a stand-in that has only that release's symbols.
At run time the loader finds this library. The areas are pages, sync and io.
"""
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
SKIPPED = 77
SIZED_BY_CALLER = {"goro_stats"}  # the program passes its size, so it may grow
FLAGS = ["-O1", "-pthread", "-D_GNU_SOURCE", "-Iinclude", "-Itests/support"]
SUPPORT = {"sync": ["tests/sync/support.c", "tests/sched/support.c"], "io": ["tests/io/support.c"]}


def run(*command, **options):
    """Returns the status and the output."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", **options)
    return done.returncode, done.stdout


def compile_c(*arguments):
    status, output = run("cc", *arguments)
    if status:
        sys.exit(output)


def check_interface(abi, library):
    """Every old function is there, and every old struct keeps its size and its members' places."""
    _, symbols = run("nm", "--dynamic", "--defined-only", library / "libgoro.so.0")
    for name in function_names(abi):
        if not re.search(rf" {name}@@?GORO_0\.1$", symbols, re.MULTILINE):
            sys.exit(f"{name}@GORO_0.1 has gone")
    claims = []
    for struct in abi.iter("class-decl"):
        name, bits = struct.get("name"), struct.get("size-in-bits")
        if not name.startswith("goro_") or not bits:
            continue
        claims.append(f"sizeof({name}) * 8 {'>=' if name in SIZED_BY_CALLER else '=='} {bits}")
        for member in struct.findall("data-member"):
            field = member.find("var-decl").get("name")
            if field and not field.startswith("reserved"):
                claims.append(f"offsetof({name}, {field}) * 8 == {member.get('layout-offset-in-bits')}")
    Path("layout.c").write_text("#include <goro.h>\n" + "".join(
        f'_Static_assert({claim}, "as in 0.1");\n' for claim in claims))
    compile_c("-fsyntax-only", f"-I{HERE.parent.parent}/include", "layout.c")
    print(f"{len(function_names(abi))} functions, and {len(claims)} sizes and offsets, are as in 0.1")


def function_names(abi):
    return [symbol.get("name") for symbol in abi.iter("elf-symbol")]


def make_stand_in(abi):
    Path("stand_in.c").write_text("".join(f"void {name}(void) {{}}\n" for name in function_names(abi)))
    compile_c("-shared", "-fPIC", "stand_in.c", "-Wl,-soname,libgoro.so.0",
              "-Wl,--version-script,cmake/goro.map", "-o", "libgoro.so")


def compile_object(source):
    compile_c(*FLAGS, '-DSANITIZERS=""', "-DEMULATED=0", "-c", source, "-o", f"{source}.o")


def link_test(source):
    """Returns each case's name and command."""
    area = source.parent.name
    sources = [source, "tests/support/test.c", "tests/support/common.c", *SUPPORT[area]]
    program = source.with_suffix("").resolve()
    compile_c(*FLAGS, *(f"{path}.o" for path in sources), "-L.", "-lgoro", "-o", program)
    cases = re.findall(r"^TEST(?:_ONCE)?\((\w+)", source.read_text(), re.MULTILINE)
    return {f"{area}.{source.stem}.{case}": [program, case] for case in cases}


def page_checks():
    pages = [page for page in Path().rglob("*.md") if re.search(r"^int main\(", page.read_text(), re.M)]
    here = Path.cwd()
    return {str(page): ["bash", "tests/docs/programs.sh", page, "cc", f"-I{here}/include",
                        f"-L{here}", "-lgoro"] for page in pages}


def check(name, command, environment):
    status, output = run("timeout", "30", *command, env=environment)
    if status not in (0, SKIPPED):
        print(f"{name} ends with status {status}:\n{output}", flush=True)
    return status


def check_programs(library, areas):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(library), "GORO_MAXPROCS": "2"}
    sources = [path for area in ("support", "sched", *areas) for path in Path("tests", area).glob("*.c")]
    checks = page_checks() if "pages" in areas else {}
    with ThreadPoolExecutor(2 * os.cpu_count()) as pool:
        list(pool.map(compile_object, sources))
        tests = [path for path in sources if path.parent.name in SUPPORT and path.stem != "support"]
        for cases in pool.map(link_test, tests):
            checks.update(cases)
        statuses = list(pool.map(lambda name: check(name, checks[name], environment), checks))
    passed, skipped = statuses.count(0), statuses.count(SKIPPED)
    print(f"{passed} of 0.1's {len(checks)} tests and pages pass on this library; {skipped} skipped")
    return passed + skipped == len(checks)


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    library = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(HERE / "goro-0.1.0.tar.xz") as archive:
            archive.extractall(scratch)
        os.chdir(Path(scratch, "goro-0.1.0"))
        abi = ElementTree.parse("tests/package/goro.abi")
        check_interface(abi, library)
        make_stand_in(abi)
        sys.exit(0 if check_programs(library, sys.argv[2:] or ["pages", *SUPPORT]) else 1)


if __name__ == "__main__":
    main()
