"""Fills the blocks of figures in the docs. A block lies between the lines
<!-- figures: NAME --> and <!-- end -->, and each figure goes into one block only."""

import re

from . import rows, table
from .peers import FLOORS, TITLES

BLOCK = re.compile(r"^(<!-- figures: ([\w-]+) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)
NAMES = [*rows.SECTIONS, "summary", "losses", "machine"]

# A loss to Go moves up into the table of losses, unless it stands in plain view already.
IN_VIEW = ("work", "sweep")


def is_behind(result, peer):
    return result["peers"].get(peer, {}).get("outcome") == "behind"


def moves_up(result):
    return is_behind(result, "go") and table.row_of(result).section not in IN_VIEW


def labeller(report):
    def label(result):
        is_apart = result["procs"] == "1" and report["procs"] != "1"
        return table.title(result) + ", on one P" * is_apart
    return label


def section(report, name):
    results = [result for result in table.in_section(report, name) if not moves_up(result)]
    if not results:
        return "Every row is under [Where goro loses](#where-goro-loses)."
    label = table.title if name == "one-p" else labeller(report)
    return table.markdown(table.grid(results, label, False))


def sweep(report):
    results = {result["key"]: result["peers"].get("go") for result in report["rows"]}
    return table.markdown([
        ["Workload", *(f"{work / 1000:g} µs" for work in rows.SWEEP)],
        *([title, *(table.lead(results[f"sweep-{key}-{work}"]) for work in rows.SWEEP)]
          for key, title in rows.PATTERNS.items())])


def losses(report):
    label = labeller(report)
    lines = [["Workload", "goro", "Go", "Lead", "Why"]]
    for result in filter(moves_up, report["rows"]):
        row, cells = table.row_of(result), result["peers"]
        others = [f"{TITLES[name]}: {table.cell_text(cell, row.unit)}"
                  for name, cell in cells.items() if name not in ("goro", "go")]
        lines.append([label(result) + f" ({'; '.join(others)})" * bool(others),
                      table.cell_text(cells["goro"], row.unit),
                      table.cell_text(cells["go"], row.unit), table.lead(cells["go"]), row.why])

    def explained(result, peer):
        why = table.row_of(result).why
        return label(result) + f" ({why})" * bool(why and peer == "go")

    bullets = [f"- **{TITLES[peer]}.** {'; '.join(lost)}." for peer in TITLES
               if peer not in FLOORS
               and (lost := [explained(result, peer) for result in report["rows"]
                             if is_behind(result, peer) and not moves_up(result)])]
    parts = [table.markdown(lines)] * (len(lines) > 1)
    if bullets:
        parts += ["In the other tables, goro is behind:", "\n".join(bullets)]
    return "\n\n".join(parts) or "In this run goro lost no row by more than the spread."


def summary(report):
    def extremes(results):
        ratios = [cell["ratio"] for result in results
                  if "ratio" in (cell := result["peers"].get("go", {}))]
        return ratios and " to ".join(f"{ratio:.{2 if ratio < 1 else 1 if ratio < 10 else 0}f}"
                                      for ratio in (min(ratios), max(ratios)))

    bare_keys = {row.key for row in rows.BARE}
    real = extremes(table.in_section(report, "work"))
    bare = extremes(result for result in report["rows"] if result["key"] in bare_keys)
    if not real or not bare:
        return "Go was not measured in this run."
    return (f"On {report['procs']} Ps, goro runs at {real} times Go's speed on real work and I/O, "
            f"and at {bare} times\nwhere goroutines do nothing between their waits.")


def block(report, name):
    special = {"summary": summary, "losses": losses, "sweep": sweep,
               "machine": lambda report: "\n".join(f"- {note}" for note in table.notes(report))}
    return special[name](report) if name in special else section(report, name)


def check(texts):
    """Raises ValueError unless the texts hold every block once between them."""
    found = [match[2] for text in texts for match in BLOCK.finditer(text)]
    for name in (*NAMES, *found):
        if name not in NAMES or found.count(name) != 1:
            raise ValueError(f"the docs hold {found.count(name)} of <!-- figures: {name} -->, "
                             f"and should hold {int(name in NAMES)}")


def filled(text, report):
    # Markdown needs the blank lines, to tell a table from the comments around it.
    return BLOCK.sub(lambda match: f"{match[1]}\n{block(report, match[2])}\n\n{match[3]}", text)
