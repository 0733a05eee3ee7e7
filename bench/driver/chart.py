"""A chart of each runtime's performance relative to Go's, or to goro's if Go is absent."""

import math
from html import escape

from .peers import TITLES
from .table import times

COLOURS = {"goro": "#0b62c4", "go": "#57606a", "tokio": "#e08a1e", "boost": "#9a9fa6",
           "pthread": "#2a9d78", "epoll": "#8250df", "uring": "#bf3989"}
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 920, 350, 60, 92, 12, 12


def groups(report, base):
    """Each row's title, and the peers' performance as a multiple of the base's."""
    for row in report["rows"]:
        # A cell's ratio is goro's performance over that peer's.
        ratios = {"goro": 1} | {name: cell["ratio"] for name, cell in row["peers"].items()
                                if "ratio" in cell}
        if row["headline"] and base in ratios and len(ratios) > 1:
            yield row["title"], {name: ratios[base] / ratio for name, ratio in ratios.items()
                                 if name != base}


def label(x, y, words, more=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" {more}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def svg(report):
    base = "go" if "go" in report["peers"] else "goro"
    shown = list(groups(report, base))
    values = [1, *(value for _, bars in shown for value in bars.values())]
    # The margin on the left leaves room for the label of the longest bar.
    low, high = math.log10(min(values) / 2), math.log10(max(*values, 2))
    bottom = TOP + sum(BAR * len(bars) + GAP for _, bars in shown)

    def x_of(value):
        return LEFT + (math.log10(value) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    title = f"Performance relative to {TITLES[base]}: further right is better"
    parts = [box(0, 0, WIDTH, bottom + 30, "#fff"),
             label(16, 26, title, 'font-size="16" font-weight="bold"'),
             label(16, bottom + 18, f"Logarithmic scale. {report['machine']}.", 'fill="#57606a"')]
    drawn = [name for name in COLOURS if any(name in bars for _, bars in shown)]
    for index, name in enumerate(drawn):
        parts += [box(16 + 110 * index, 41, 11, 11, COLOURS[name]),
                  label(32 + 110 * index, 51, TITLES[name])]
    for tick in (step * 10.0 ** power for power in range(-6, 7) for step in (1, 3)):
        if low <= math.log10(tick) <= high:
            colour = "#000" if tick == 1 else "#e4e7eb"
            parts += [box(x_of(tick), TOP - 8, 1, bottom - TOP + 4, colour),
                      label(x_of(tick), TOP - 14, TITLES[base] if tick == 1 else f"{tick:g}x",
                            'text-anchor="middle"')]
    y = TOP
    for row_title, bars in shown:
        parts.append(label(LEFT - 24, y + BAR * len(bars) / 2 + 4, row_title, 'text-anchor="end"'))
        for name, value in bars.items():
            start, end = sorted((x_of(1), x_of(value)))
            weight = "bold" if name == "goro" else "normal"
            x, anchor = (end + 4, "start") if value >= 1 else (start - 4, "end")
            parts += [box(start, y, max(end - start, 1), BAR - 2, COLOURS[name]),
                      label(x, y + BAR - 3, times(value) if value >= 0.1 else f"{value:.2g}x",
                            f'font-size="10" font-weight="{weight}" text-anchor="{anchor}"')]
            y += BAR
        y += GAP
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" '
        f'viewBox="0 0 {WIDTH} {bottom + 30}" font-family="sans-serif" font-size="12" '
        f'fill="#1f2328" role="img"><title>{escape(title)}</title>', *parts, "</svg>\n"])
