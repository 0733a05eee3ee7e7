"""Checks a scene of docs/tour.md against its program and its trace: tour.py ROOT PROGRAM SCENE

Only what the program cannot end without is required of the trace. check.py forces the rest."""

import pathlib
import re
import subprocess
import sys
import tempfile

from reader import Trace

root, program, scene = pathlib.Path(sys.argv[1]), sys.argv[2], sys.argv[3]

SHOWN = {
    "create": {"first", "second"},
    "steal": set("abcdefghi"),
    "handoff": {"other"},
    "preempt": {"one", "two"},
    "stop_world": {"loop", "world stopping", "world stopped"},
    "resize": {"loop", "Ps: 1", "Ps: 2"},
}

page = (root / "docs/tour.md").read_text()
section, = [part for part in page.split("\n## ")[1:] if f"examples/tour/{scene}.c" in part]
source = (root / f"examples/tour/{scene}.c").read_text()
assert re.search(r"```c\n(.*?)```", section, re.S)[1] == source[source.index("const int procs"):]
assert (root / "docs" / re.search(r"!\[.*\]\((.*)\)", section)[1]).exists()
functions = re.findall(r"\[`(\w+)`\]\(\.\./(src/.*?)\)", section)
assert functions
for name, path in functions:
    assert re.search(rf"^\w.*\b{name}\(", (root / path).read_text(), re.M), (name, path)

with tempfile.TemporaryDirectory() as directory:
    subprocess.run([program], cwd=directory, check=True, timeout=40)
    trace = Trace(pathlib.Path(directory, "trace.json").read_bytes())
missing = SHOWN[scene] - {thing.name for thing in trace.slices + trace.marks}
assert not missing, missing
