"""The chart of goro's lead over Go against the work between waits: a panel for each pattern."""

import math
from html import escape

from . import rows

COLUMNS, PANEL_WIDTH, PANEL_HEIGHT = 3, 290, 210
PLOT_LEFT, PLOT_TOP, PLOT_WIDTH, PLOT_HEIGHT = 52, 30, 215, 140
TOP, BOTTOM = 40, 30
BLUE, GREY = "#0b62c4", "#57606a"


def label(x, y, words, more=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" {more}>{escape(words)}</text>'


def line(x1, y1, x2, y2, colour):
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def points(report, pattern):
    """The work in nanoseconds, and Go's cell, wherever both runtimes were measured."""
    cells = {result["key"]: result["peers"].get("go", {}) for result in report["rows"]}
    return [(work, cell) for work in rows.SWEEP
            if "ratio" in (cell := cells.get(f"sweep-{pattern}-{work}", {}))]


def panel(title, measured, low, high):
    def x_of(work):
        least, most = rows.SWEEP[0], rows.SWEEP[-1]
        return PLOT_LEFT + PLOT_WIDTH * math.log(work / least, most / least)

    def y_of(ratio):
        return PLOT_TOP + PLOT_HEIGHT * math.log(high / min(max(ratio, low), high), high / low)

    def path(pairs):
        return " ".join(f"{x_of(work):.1f},{y_of(ratio):.1f}" for work, ratio in pairs)

    yield label(PLOT_LEFT, PLOT_TOP - 10, title, 'font-weight="bold"')
    for tick in (0.125, 0.25, 0.5, 0.7, 1, 1.5, 2, 3, 4, 8, 16):
        if low <= tick <= high:
            yield line(PLOT_LEFT, y_of(tick), PLOT_LEFT + PLOT_WIDTH, y_of(tick),
                       "#000" if tick == 1 else "#e4e7eb")
            yield label(PLOT_LEFT - 8, y_of(tick) + 4, "Go" if tick == 1 else f"{tick:g}x",
                        'text-anchor="end"')
    for work in rows.SWEEP[::2]:
        yield label(x_of(work), PLOT_TOP + PLOT_HEIGHT + 18, f"{work / 1000:g} µs",
                    f'text-anchor="middle" fill="{GREY}"')
    upper = [(work, cell["ratio"] * (1 + cell["doubt"])) for work, cell in measured]
    lower = [(work, cell["ratio"] / (1 + cell["doubt"])) for work, cell in measured]
    middle = [(work, cell["ratio"]) for work, cell in measured]
    yield f'<polygon points="{path(upper + lower[::-1])}" fill="{BLUE}" opacity="0.15"/>'
    yield f'<polyline points="{path(middle)}" fill="none" stroke="{BLUE}" stroke-width="2"/>'
    for work, ratio in middle:
        yield f'<circle cx="{x_of(work):.1f}" cy="{y_of(ratio):.1f}" r="3" fill="{BLUE}"/>'


def svg(report):
    """None if the report has no point of the sweep."""
    shown = {title: measured for pattern, title in rows.PATTERNS.items()
             if (measured := points(report, pattern))}
    if not shown:
        return None
    ratios = [cell["ratio"] for measured in shown.values() for _, cell in measured]
    low, high = min(0.8, *ratios) / 1.15, max(2, *ratios) * 1.15
    width = COLUMNS * PANEL_WIDTH
    height = TOP + PANEL_HEIGHT * math.ceil(len(shown) / COLUMNS) + BOTTOM
    title = "goro's speed as a multiple of Go's, by the work between waits"
    parts = [f'<rect width="{width}" height="{height}" fill="#fff"/>',
             label(16, 26, title, 'font-size="16" font-weight="bold"'),
             label(16, height - 12, "Logarithmic scales; the band is the spread. "
                   f"{report['machine']}.", f'fill="{GREY}"')]
    for index, (name, measured) in enumerate(shown.items()):
        row, column = divmod(index, COLUMNS)
        parts += [f'<g transform="translate({column * PANEL_WIDTH} {TOP + row * PANEL_HEIGHT})">',
                  *panel(name, measured, low, high), "</g>"]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" '
        f'fill="#1f2328" role="img"><title>{escape(title)}</title>', *parts, "</svg>\n"])
