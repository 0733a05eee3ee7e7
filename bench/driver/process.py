"""Running a program under a time limit."""

import subprocess

UNAVAILABLE = 77  # the exit status of a workload that this machine cannot run


class Absent(Exception):
    """Something that a measurement needs is not installed."""


class Failed(Exception):
    """A program crashed, or found its own answer wrong."""


class TooSlow(Exception):
    """A program exceeded the time limit."""


def output_of(command, limit=None, **options):
    command = [str(word) for word in command]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace", timeout=limit, check=False, **options)
    except subprocess.TimeoutExpired:
        raise TooSlow(f"over {limit:g} s") from None
    except FileNotFoundError:
        raise Absent(f"{command[0]} was not found") from None
    if done.returncode == UNAVAILABLE:
        raise Absent(done.stderr.strip())
    if done.returncode != 0:
        said = (done.stdout + done.stderr).strip()[-2000:]
        raise Failed(f"{' '.join(command)} ended with status {done.returncode}\n{said}")
    return done.stdout


def parse_figures(text):
    """Reads the lines of "NAME VALUE" that every workload prints."""
    try:
        return {name: float(value) for name, value in map(str.split, text.splitlines())}
    except ValueError:
        raise Failed(f"expected lines of NAME VALUE, not {text[:200]!r}") from None
