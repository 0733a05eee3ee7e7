#!/usr/bin/env python3
"""Runs a build's tests on another Linux kernel, under qemu-system with no network device.

    tests/kernel/run.py KERNEL BUILD [CTEST_ARGUMENT...]

KERNEL is an x86-64 vmlinuz. The arguments choose tests as for ctest; scripts are left out. The
guest has busybox, the tests' programs and their libraries, at the paths that they have here.
"""
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
TIME_LIMIT = 900  # seconds, for the whole guest


def chosen_tests(build, arguments):
    """Returns each test's program, and its line for the guest's /tests."""
    listing = subprocess.check_output(["ctest", "--show-only=json-v1", *arguments], cwd=build)
    tests = {}
    for test in json.loads(listing)["tests"]:
        command = test.get("command")
        if not command:
            sys.exit(f"{test['name']} has not been built")
        if not Path(command[0]).is_relative_to(build / "tests"):
            continue
        properties = {item["name"]: item["value"] for item in test["properties"]}
        settings = (setting.split("=", 1) for setting in properties.get("ENVIRONMENT", []))
        environment = " ".join(f"{name}={shlex.quote(value)}" for name, value in settings)
        limited = ["timeout", "-s", "KILL", str(int(properties["TIMEOUT"])), *command]
        line = f"{test['name']} {environment} {shlex.join(limited)}\n"
        tests[test["name"]] = (command[0], line)
    return tests


def libraries_of(programs):
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    # glibc loads libgcc_s for pthread_exit.
    unwinder = subprocess.check_output(["cc", "-print-file-name=libgcc_s.so.1"], text=True).strip()
    return {*re.findall(r"(/\S+) \(0x", listing), str(Path(unwinder).resolve())}


def make_initramfs(scratch, tests):
    root = scratch / "root"
    for folder in "bin", "dev", "etc", "proc", "sys":
        (root / folder).mkdir(parents=True)
    programs = {program for program, _ in tests.values()}
    for path in programs | libraries_of(programs):
        copy = root / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    shutil.copy(shutil.which("busybox"), root / "bin")
    shutil.copy(Path(__file__).with_name("init"), root)
    (root / "tests").write_text("".join(line for _, line in tests.values()))
    subprocess.run("find . | cpio --quiet -o -H newc >../initramfs", shell=True, cwd=root, check=True)
    return scratch / "initramfs"


def boot(kernel, initramfs):
    """Shows what the guest says, but for the tests that pass. Returns each one's status and time."""
    guest = subprocess.Popen(
        ["timeout", "--foreground", str(TIME_LIMIT), "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", "2",
         "-m", "2048", "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio",
         "-no-reboot", "-kernel", kernel, "-initrd", initramfs, "-append",
         "console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace")
    results = {}
    for line in guest.stdout:
        result = re.search(r"result (\S+) (\d+) ([\d.]+) ([\d.]+)$", line)
        if result:
            results[result[1]] = int(result[2]), float(result[4]) - float(result[3])
        if not result or int(result[2]) != 0:
            print(line, end="", flush=True)
    guest.wait()
    return results


def main():
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    tests = chosen_tests(Path(sys.argv[2]).resolve(), sys.argv[3:])
    if not tests:
        sys.exit("no test is chosen")
    with tempfile.TemporaryDirectory() as scratch:
        results = boot(sys.argv[1], make_initramfs(Path(scratch), tests))
    for name in sorted(results, key=lambda name: -results[name][1])[:5]:
        print(f"slow: {name}, {results[name][1]:.0f} s")
    statuses = [status for status, _ in results.values()]
    failed = [name for name in tests if name not in results or results[name][0] not in (0, SKIPPED)]
    print(f"{statuses.count(0)} passed, {statuses.count(SKIPPED)} skipped, {len(failed)} failed")
    sys.exit("\n".join(["failed or not run:", *failed]) if failed else 0)


if __name__ == "__main__":
    main()
