"""Figures of finished runs: differences, data efficiency, the score's check and bin orders."""

import math
from collections.abc import Sequence

from stepwell.frontend.figures.colours import GUIDE, arm_colour, arm_dash, level_colours
from stepwell.frontend.figures.parts import (
    Json,
    axis,
    chart,
    error_bars,
    heatmap,
    marker_line,
    named_axis,
    percents,
)

ROW_HEIGHT, FRAME_HEIGHT, LINE_HEIGHT = 30, 90, 14
SIGNS_A_LINE = 14
"""About what a phone has room for beside a plot, once a name is broken between words."""


def differences(verdicts: Sequence[Json], link: object = None) -> Json:
    """Each paired difference with its interval. A click fills `link` with the two `sides`."""
    shown = [verdict for verdict in verdicts if verdict["difference"] is not None]
    names = [f"{verdict['arm']} −\N{NO-BREAK SPACE}{verdict['against']}" for verdict in shown]
    data = [
        _dot(row, v["difference"], v["interval"], v["arm"], "%{x:+.2f} points")
        | {"customdata": [v["sides"]]}
        for row, v in enumerate(shown)
    ]
    layout = rows_layout("Difference in test accuracy (points)", "", names)
    layout["xaxis"]["rangemode"] = "tozero"
    layout["shapes"] = [marker_line(0, dash="solid")]
    rows = (
        [v["arm"], v["against"], v["seeds"], v["difference"], *(v["interval"] or ("", ""))]
        for v in shown
    )
    return chart(
        data,
        layout,
        ["arm", "against", "seeds", "difference", "low", "high"],
        rows,
        link=link and str(link),
    )


def ranking(orders: Sequence[Json], controls: Sequence[Json]) -> Json:
    data = [
        _dot(row, order["accuracy"], order["interval"], order["arm"], "%{x:.2f}%")
        for row, order in enumerate(orders)
    ]
    data += [
        {
            "type": "scatter",
            "mode": "lines",
            "name": control["arm"],
            "x": percents([control["accuracy"]] * 2),
            "y": [-0.6, len(orders) - 0.4],
            "line": {"color": arm_colour(control["arm"]), "dash": "dash", "width": 2},
            "hovertemplate": "%{x:.2f}%",
        }
        for control in controls
    ]
    layout = rows_layout("Test accuracy (%)", "Order", [order["arm"] for order in orders])
    layout |= {"showlegend": bool(controls), "height": max(300, layout["height"] + 40)}
    rows = (
        [each["arm"], each["seeds"], each["accuracy"], *(each["interval"] or ("", ""))]
        for each in (*orders, *controls)
    )
    return chart(data, layout, ["arm", "seeds", "accuracy", "low", "high"], rows)


def positions(placed: Json) -> Json:
    numbers = range(1, len(placed["accuracy"]) + 1)
    bins, stages = (
        ("Group" if placed["names"][0] != "B1" else "Bin", placed["names"]),
        ("Added at stage", list(map(str, numbers))),
    )
    return heatmap(list(map(percents, placed["accuracy"])), bins, stages, "% accuracy", ".1f")


def efficiency(arms: Sequence[Json], levels: Sequence[str], level: int = 0) -> Json:
    """Accuracy at the end of each stage: on one level, counted from 1, or on all."""
    data = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": arm["arm"],
            "x": list(range(1, len(arm["stages"]) + 1)),
            "y": percents(
                s["levels"][level - 1] if level else s["accuracy"] for s in arm["stages"]
            ),
            "customdata": [stage["samples"] for stage in arm["stages"]],
            "line": {"color": arm_colour(arm["arm"]), "dash": arm_dash(arm["arm"]), "width": 2},
            "hovertemplate": "%{y:.2f}% on %{customdata:,} samples",
        }
        for arm in arms
    ]
    layout = {
        "xaxis": axis("End of stage", dtick=1, showgrid=False),
        "yaxis": axis("Test accuracy (%)"),
        "hovermode": "x unified",
        "showlegend": True,
    }
    rows = (
        [
            arm["arm"],
            n,
            stage["samples"],
            stage["updates"],
            stage["accuracy"],
            *(stage["levels"] or []),
        ]
        for arm in arms
        for n, stage in enumerate(arm["stages"], 1)
    )
    return chart(data, layout, ["arm", "stage", "samples", "updates", "accuracy", *levels], rows)


def level_check(check: Json, link: object = None) -> Json:
    names = [f"L{n}" for n in range(1, len(check["sizes"]) + 1)]
    trace = {
        "type": "bar",
        "x": list(range(len(names))),
        "y": percents(check["accuracy"]),
        "customdata": [[n] for n in range(1, len(names) + 1)],
        "marker": {"color": level_colours(len(names))},
        "error_y": error_bars(check["accuracy"], check["intervals"]) | {"color": GUIDE},
        "hovertemplate": "%{y:.2f}%<extra></extra>",
    }
    layout = {
        "xaxis": named_axis("Test level, easiest to hardest", names),
        "yaxis": axis("Baseline's accuracy (%)", range=[0, 102]),
        "bargap": 0.35,
    }
    columns = names, check["sizes"], check["accuracy"], *zip(*check["intervals"], strict=True)
    header = ["level", "samples", "accuracy", "low", "high"]
    return chart([trace], layout, header, zip(*columns, strict=True), link=link and str(link))


def _dot(row: int, value: float, ends: Sequence[float] | None, arm: str, hover: str) -> Json:
    colour = arm_colour(arm)
    return {
        "type": "scatter",
        "mode": "markers",
        "name": arm,
        "x": percents([value]),
        "y": [row],
        "marker": {"color": colour, "size": 10},
        "error_x": error_bars([value], [ends]) | {"color": colour, "visible": ends is not None},
        "hovertemplate": hover,
        "showlegend": False,
    }


def rows_layout(title: str, rows_title: str, names: Sequence[str]) -> Json:
    lines = min(5, math.ceil(max(map(len, names), default=0) / SIGNS_A_LINE))
    return {
        "xaxis": axis(title),
        "yaxis": named_axis(rows_title, names, range=[len(names) - 0.4, -0.6]),
        "height": FRAME_HEIGHT + max(ROW_HEIGHT, LINE_HEIGHT * lines + 4) * len(names),
    }
