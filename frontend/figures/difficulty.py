"""Figures of a scoring. Each leads to the samples behind it."""

import math
from collections.abc import Sequence
from itertools import pairwise

from stepwell.frontend.figures.colours import ACCENT, FAINT, GUIDE, level_colours, translucent
from stepwell.frontend.figures.parts import (
    Json,
    axis,
    chart,
    heatmap,
    marker_line,
    named_axis,
    room_under,
    text,
    top_label,
)
from stepwell.frontend.links import Address
from stepwell.frontend.wording import significant

TITLES = {"p_true": "p(true)", "confusion": "Confusion", "uploaded": "Uploaded score"}
BAR, MARK, EDGE = translucent(ACCENT, 0.7), "#d55e00", "#6b7280"


def histogram(
    bars: Json, grid: Address, log_counts: bool = False, chosen: Json | None = None
) -> Json:
    """Clicking or brushing opens `grid` on that range. Bars outside a `chosen` range are faint."""
    edges, counts = bars["edges"], bars["counts"]
    xs = [_x_of(bars, edge) for edge in edges]
    low, high = (chosen["low"], chosen["high"]) if chosen else (None, None)
    lit = [(low is None or b > low) and (high is None or a < high) for a, b in pairwise(edges)]
    spans = [f"{significant(a)} to {significant(b)}" for a, b in pairwise(edges)]
    if bars["log"]:
        spans[0] = f"below {significant(edges[1])}"
    trace = {
        "type": "bar",
        "x": [(a + b) / 2 for a, b in pairwise(xs)],
        "y": counts,
        "width": [(b - a) * 0.9 for a, b in pairwise(xs)],
        "hovertext": spans,
        "hovertemplate": "%{hovertext}<br>%{y:,} samples<extra></extra>",
        "marker": {"color": [BAR if inside else FAINT for inside in lit]},
    }
    title = TITLES.get(bars["column"], bars["column"].capitalize())
    x = axis(title + " (log scale)" * bars["log"], range=[xs[0], xs[-1]], showgrid=False)
    y = axis("Samples", fixedrange=True, rangemode="tozero")
    if log_counts:
        top = math.log10(max(10, *counts)) + 0.1
        y = axis("Samples (log scale)", fixedrange=True, type="log", dtick=1, range=[-0.3, top])
    layout = {
        "xaxis": x | (_decades(xs[0], xs[-1]) if bars["log"] else {}),
        "yaxis": y,
        "dragmode": "select",
        "selectdirection": "h",
        "hovermode": "x",
    }
    brush = {
        "address": str(grid.but(by=bars["column"], low=None, high=None)),
        "edges": [None, *edges[1:-1], None],
    }
    rows = zip(edges, edges[1:], counts, strict=False)
    return chart([trace], layout, ["from", "below", "samples"], rows, brush=brush)


def score_histogram(bars: Json, grid: Address, unit: str) -> Json:
    """With the 90th percentile, and the edges between the bins (`unit` B) or levels (L)."""
    figure = histogram(bars, grid, log_counts=True)
    layout, high = figure["layout"], _x_of(bars, bars["percentile_90"])
    cuts = [_x_of(bars, edge) for edge in bars["bin_edges"]]
    first, last = layout["xaxis"]["range"]
    spans = list(pairwise([first, *cuts, last])) if cuts else []
    layout["shapes"] = [
        *(marker_line(cut, colour=EDGE) for cut in cuts),
        marker_line(high, dash="dash", colour=MARK),
    ]
    layout["annotations"] = [
        top_label((a + b) / 2, f"{unit}{number}")
        for number, (a, b) in enumerate(spans, 1)
        if b - a > (last - first) / 30
    ]
    layout["annotations"].append(
        top_label(high, "90th percentile", y=1.07, font={"size": 11, "color": MARK})
        | {"xanchor": "right" if high > (first + last) / 2 else "left"}
    )
    layout["margin"] = {"t": 40}
    return figure


def class_histogram(bars: Json, grid: Address) -> Json:
    figure = histogram(bars, grid.but(label=bars["label"]))
    layout = figure["layout"]
    if bars["mean"] is not None:
        layout["shapes"] = [marker_line(_x_of(bars, bars["mean"]), dash="dash", colour=MARK)]
    layout |= {"margin": {"t": 4, "l": 28, "b": 24}, "font": {"size": 10}}
    layout["xaxis"] |= {"title": {"text": "Score" + " (log scale)" * bars["log"], "standoff": 4}}
    layout["yaxis"] |= {"title": {"text": "Samples", "standoff": 4}, "nticks": 4}
    if bars["log"]:
        first, last = layout["xaxis"]["range"]
        layout["xaxis"] |= _decades(first, last, most=3)
    return figure


def confusion_matrix(matrix: Json, classes: Sequence[str], grid: Address) -> Json:
    """Shaded by the square root, so that mistakes show beside the diagonal."""
    names, counts = [classes[label] for label in matrix["classes"]], matrix["counts"]
    figure = heatmap(
        counts, ("Label", names), ("Predicted", names), "samples",
        shades=[[math.sqrt(count) for count in row] for row in counts],
        keys=(matrix["classes"], matrix["classes"]), link=grid.but(label="{0}", predicted="{1}"),
    )  # fmt: skip
    figure["layout"]["height"] = max(420, 220 + 22 * len(names))
    return figure


def make_up(
    by_bin: Sequence[Sequence[int]], labels: Sequence[int], classes: Sequence[str], unit: str,
    grid: Address,
) -> Json:  # fmt: skip
    numbers = list(range(1, len(by_bin) + 1))
    rows = "Class", [classes[label] for label in labels]
    columns = "Bin" if unit == "B" else "Level", [f"{unit}{number}" for number in numbers]
    counts, link = list(zip(*by_bin, strict=True)), grid.but(label="{0}", bin="{1}")
    return heatmap(counts, rows, columns, "samples", keys=(labels, numbers), link=link)


def class_counts(by_class: Json, classes: Sequence[str], chosen: int | None, grid: Address) -> Json:
    labels = by_class["labels"]
    colours = [BAR if chosen in (None, label) else FAINT for label in labels]
    names = [classes[label] for label in labels]
    return _counts("Class", names, by_class["counts"], colours, labels, grid.but(label="{0}"))


def bin_counts(counts: Sequence[int], unit: str, chosen: int | None, grid: Address) -> Json:
    numbers, palette = range(1, len(counts) + 1), level_colours(len(counts))
    colours = [palette[n - 1] if chosen in (None, n) else FAINT for n in numbers]
    title, names = "Bin" if unit == "B" else "Level", [f"{unit}{n}" for n in numbers]
    return _counts(title, names, counts, colours, numbers, grid.but(bin="{0}"))


def _counts(
    title: str, names: Sequence[str], counts: Sequence[int], colours: list[str],
    keys: Sequence[int], link: Address,
) -> Json:  # fmt: skip
    trace = {
        "type": "bar",
        "x": list(range(len(names))),
        "y": counts,
        "customdata": [[key] for key in keys],
        "hovertext": list(map(text, names)),
        "hovertemplate": "%{hovertext}: %{y:,}<extra></extra>",
        "marker": {"color": colours},
    }
    layout: Json = {
        "xaxis": named_axis(title, names, linecolor=GUIDE),
        "yaxis": axis("Samples", fixedrange=True, rangemode="tozero"),
        "hovermode": "x",
    }
    layout |= room_under(names)
    rows = zip(names, counts, strict=True)
    return chart([trace], layout, [title.lower(), "samples"], rows, link=str(link))


def _x_of(bars: Json, value: float) -> float:
    """A log axis is drawn as a linear one of exponents, on which bars have equal widths."""
    return math.log10(max(value, bars["edges"][0])) if bars["log"] else value


def _decades(first: float, last: float, most: int = 7) -> Json:
    if last - first < 1.5:
        ticks = [first + (last - first) * share for share in (0.1, 0.5, 0.9)]
        return {"tickvals": ticks, "ticktext": [significant(10**tick, 2) for tick in ticks]}
    powers = list(range(math.floor(last), math.ceil(first) - 1, -math.ceil((last - first) / most)))
    names = [f"10<sup>{power}</sup>".replace("-", "−") if power else "1" for power in powers]
    return {"tickvals": powers, "ticktext": names}
