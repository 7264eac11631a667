"""Curves through training: the mean over seeds, in a band from the lowest seed to the highest."""

from collections.abc import Sequence
from itertools import pairwise

from stepwell.frontend.figures.colours import arm_colour, arm_dash, level_colours, translucent
from stepwell.frontend.figures.parts import Json, axis, chart, marker_line, top_label

TITLES = {
    "accuracy": "Test accuracy (%)",
    "train_accuracy": "Training accuracy (%)",
    "test_loss": "Test loss",
    "train_loss": "Training loss",
    "lr": "Learning rate",
    "samples": "Samples in use",
}
HEADER = ("epoch", "updates", "seeds", "mean", "lowest", "highest")
MOST_STAGE_LABELS = 8


def metric(arms: Sequence[Json], name: str, against: str | None, ends: Sequence[int]) -> Json:
    """One line for each arm, against `epoch` or `updates`."""
    x, scale = _x(against), 100 if "accuracy" in name else 1
    data = [
        trace
        for arm in arms
        for trace in _banded(arm["arm"], arm[x], arm[name], scale, _arm_line(arm["arm"]))
    ]
    # Arms reach a stage after different numbers of updates.
    layout = _layout(x, TITLES[name], ends if x == "epoch" else [], bool(len(arms) > 1))
    rows = ([arm["arm"], *row] for arm in arms for row in _rows(arm, arm[name]))
    return chart(data, layout, ["arm", *HEADER], rows)


def levels(arm: Json, against: str | None, ends: Sequence[int]) -> Json:
    """One arm's accuracy on each level."""
    x, colours = _x(against), level_colours(len(arm["levels"]))
    data = [
        trace
        for number, (band, colour) in enumerate(zip(arm["levels"], colours, strict=True), 1)
        for trace in _banded(f"L{number}", arm[x], band, 100, {"color": colour})
    ]
    if x == "updates":
        ends = [arm["updates"][end - 1] for end in ends if end <= len(arm["updates"])]
    layout = _layout(x, TITLES["accuracy"], ends, legend=True)
    layout["yaxis"]["range"] = [-2, 102]
    rows = ([f"L{n}", *row] for n, band in enumerate(arm["levels"], 1) for row in _rows(arm, band))
    return chart(data, layout, ["level", *HEADER], rows)


def schedule(arms: Sequence[Json], name: str, ends: Sequence[int]) -> Json:
    """What is set once an epoch. Arms with the same schedule share a line."""
    sharing: dict[tuple[float, ...], list[str]] = {}
    for arm in arms:
        sharing.setdefault(tuple(arm[name]), []).append(arm["arm"])
    data = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": own[0] if len(own) == 1 else f"{own[0]} and {len(own) - 1} more",
            # Epoch n lasts from n - 1 to n.
            "x": list(range(len(values) + 1)),
            "y": [*values[:1], *values],
            "line": _arm_line(own[0]) | {"shape": "vh", "width": 2},
        }
        for values, own in sharing.items()
    ]
    layout = _layout("epoch", TITLES[name], ends, legend=len(sharing) > 1)
    layout["yaxis"]["rangemode"] = "tozero"
    rows = ([arm["arm"], *each] for arm in arms for each in enumerate(arm[name], 1))
    return chart(data, layout, ["arm", "epoch", name], rows)


def _x(against: str | None) -> str:
    return "updates" if against == "updates" else "epoch"


def _arm_line(arm: str) -> Json:
    return {"color": arm_colour(arm), "dash": arm_dash(arm)}


def _banded(name: str, x: list[int], band: Json, scale: int, line: Json) -> list[Json]:
    mean, low, high = ([scale * value for value in band[key]] for key in ("mean", "low", "high"))
    shared = {"type": "scatter", "legendgroup": name}
    outline = {"x": x + x[::-1], "y": high + low[::-1], "mode": "none", "fill": "toself"}
    quiet = {
        "fillcolor": translucent(line["color"], 0.16),
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return [
        shared | outline | quiet,
        shared
        | {"name": name, "x": x, "y": mean, "mode": "lines" if len(x) > 1 else "markers"}
        | {"line": line | {"width": 2}, "hovertemplate": "%{y:.4~g}"},
    ]


def _rows(arm: Json, band: Json) -> list[tuple[float, ...]]:
    columns = arm["epoch"], arm["updates"], arm["seeds"], band["mean"], band["low"], band["high"]
    return list(zip(*columns, strict=True))


def _layout(x: str, title: str, ends: Sequence[int], legend: bool) -> Json:
    stages = list(pairwise([0, *ends])) if 1 < len(ends) <= MOST_STAGE_LABELS else []
    whole_run = (
        {"range": [0, ends[-1] * 1.02]} if ends and x == "epoch" else {"rangemode": "tozero"}
    )
    return {
        "xaxis": axis(x.capitalize(), showgrid=False) | whole_run,
        "yaxis": axis(title),
        "shapes": [marker_line(end) for end in ends[:-1]],
        "annotations": [top_label((a + b) / 2, f"S{n}") for n, (a, b) in enumerate(stages, 1)],
        "hovermode": "x unified",
        "showlegend": legend,
    }
