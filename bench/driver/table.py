"""The results as tables, in text and in Markdown."""

from . import rows
from .peers import TITLES

TIME_UNITS = ("ns", "µs", "ms", "s")


def number(value):
    """Three significant digits, or a whole number."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def quantity(value, unit):
    """A time moves up to the unit that suits it."""
    base, space, rest = unit.partition(" ")
    while base in TIME_UNITS[:-1] and value >= 999.5:
        value, base = value / 1000, TIME_UNITS[TIME_UNITS.index(base) + 1]
    if not unit:
        return f"{value:,.0f}" if value == round(value) else number(value)
    return f"{number(value)}{'' if unit in ('x', '%', '/s') else ' '}{base}{space}{rest}"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"


def lead(cell):
    """goro's lead over the cell's peer: marked ~ if it is a tie, and in bold if it is a loss."""
    if not cell or "ratio" not in cell:
        return "-"
    return {"ahead": "{}", "level": "~{}", "behind": "**{}**"}[cell["outcome"]].format(
        times(cell["ratio"]))


def cell_text(cell, unit):
    if cell is None:
        return "-"
    if cell["status"] != "ok":
        return cell["detail" if cell["status"] == "slow" else "status"]
    spread = f" ±{cell['spread']:.0%}" if len(cell["samples"]) > 1 else ""
    return quantity(cell["median"], unit) + spread


def row_of(result):
    return rows.BY_KEY[result["key"]]


def title(result):
    try:
        return row_of(result).title.format(**result["peers"]["goro"].get("figures", {}))
    except KeyError:
        return result["key"]  # the run failed, and has no figures to name


def grid(results, label, with_procs):
    """Beside Go alone, the lead has a column. Beside several peers, it follows each in brackets."""
    names = [name for name in TITLES if any(name in result["peers"] for result in results)]
    only_go = names == ["goro", "go"]
    yield ["Workload", *["Ps"] * with_procs, *map(TITLES.get, names), *["Lead"] * only_go]
    for result in results:
        cells = [result["peers"].get(name) for name in names]
        texts = [cell_text(cell, row_of(result).unit)
                 + (f" ({lead(cell)})" if lead(cell) != "-" and not only_go else "")
                 for cell in cells]
        yield [label(result), *[result["procs"]] * with_procs, *texts, *[lead(cells[-1])] * only_go]


def in_section(report, name):
    return [result for result in report["rows"] if row_of(result).section == name]


def notes(report):
    counts = {len(cell["samples"]) for result in report["rows"]
              for cell in result["peers"].values() if "samples" in cell} or {0}
    rounds = " to ".join(map(str, sorted({min(counts), max(counts)})))
    yield f"Machine: {report['machine']}. Ps, unless a row says otherwise: {report['procs']}."
    yield f"Samples behind each median: {rounds}."
    yield "Versions: " + "; ".join(f"{TITLES[name]} ({version})"
                                   for name, version in report["peers"].items() if version) + "."
    if report["scale"] != 1:
        yield f"Sizes are scaled by {report['scale']:g}, whatever a row's title says."
    for name, reason in report["absent"].items():
        yield f"{TITLES[name]} is absent: {reason}."


def aligned(lines):
    lines = [[text.replace("**", "*") for text in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
                     for line in lines)


def text(report):
    tables = [aligned(grid(results, lambda result: result["key"], True))
              for name in rows.SECTIONS if (results := in_section(report, name))]
    legend = ("Medians ± half the range. A lead is how many times better goro does: "
              "~ is a tie, *...* a loss.")
    return "\n\n".join([*tables, "\n".join([legend, *notes(report)])])


def markdown(lines, prose_columns=("Workload", "Why")):
    head, *body = lines
    rule = ["---" if name in prose_columns else "--:" for name in head]
    return "\n".join("| " + " | ".join(line) + " |" for line in (head, rule, *body))
