"""Figures across a study's cells, its stages, and the levels or classes of a difference."""

from collections.abc import Sequence

from stepwell.frontend.figures.colours import ACCENT, GUIDE, arm_colour, arm_dash
from stepwell.frontend.figures.curves import schedule
from stepwell.frontend.figures.parts import (
    Json,
    axis,
    chart,
    error_bars,
    marker_line,
    named_axis,
    percents,
    room_under,
    text,
)
from stepwell.frontend.figures.results import rows_layout
from stepwell.modalities import MODALITIES

MOST_ARMS = 8


def cell_names(cells: Sequence[Json]) -> list[str]:
    values = (cell["variant"].values() for cell in cells)
    return [", ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in own) for own in values]


def accuracy_by_cell(cells: Sequence[Json]) -> Json:
    """Each arm is nudged sideways, so that intervals do not hide each other."""
    names, count, data, rows = cell_names(cells), min(MOST_ARMS, len(cells[0]["arms"])), [], []
    varied = list(cells[0]["variant"].values())
    numeric = len(varied) == 1 and not isinstance(varied[0], str)
    for place in range(count):
        done = [(c["number"], c["arms"][place]) for c in cells if c["arms"][place]["seeds"]]
        name, means = cells[0]["arms"][place]["arm"], [arm["accuracy"] for _, arm in done]
        data.append(
            {
                "type": "scatter",
                "mode": "lines+markers" if numeric else "markers",
                "name": name,
                "x": [number + (place - (count - 1) / 2) * 0.4 / count for number, _ in done],
                "y": percents(means),
                "error_y": error_bars(means, [arm["interval"] for _, arm in done]),
                "line": {"color": arm_colour(name), "dash": arm_dash(name), "width": 2},
                "marker": {"size": 8, "color": arm_colour(name)},
                "hovertemplate": "%{y:.2f}%",
            }
        )
        rows += [
            [names[n], name, arm["accuracy"], *(arm["interval"] or ("", ""))] for n, arm in done
        ]
    layout: Json = {
        "xaxis": named_axis(", ".join(cells[0]["variant"]), names, range=[-0.5, len(cells) - 0.5]),
        "yaxis": axis("Test accuracy (%)"),
        "showlegend": True,
    }
    return chart(data, layout, ["cell", "arm", "accuracy", "low", "high"], rows)


def effects(cells: Sequence[Json], verdicts: Sequence[Json]) -> Json:
    """For each cell, the pacing and ordering effects as bars, and their sum with its interval."""
    names, data, rows = cell_names(cells), [], []
    for effect, arm in (("pacing", "pacing"), ("ordering", "curriculum"), ("whole", "baseline")):
        own = [v for v in verdicts if v["effect"] == effect and v["difference"] is not None]
        differences = [verdict["difference"] for verdict in own]
        trace = {
            "type": "bar",
            "orientation": "h",
            "name": f"{effect} effect",
            "x": percents(differences),
            "y": [verdict["cell"] for verdict in own],
            "error_x": error_bars(differences, [v["interval"] for v in own]) | {"color": GUIDE},
            "marker": {"color": arm_colour(arm)},
            "hovertemplate": "%{x:+.2f} points",
        }
        data.append(trace)
        rows += [
            [names[v["cell"]], effect, v["difference"], *(v["interval"] or ("", ""))] for v in own
        ]
    layout = rows_layout("Difference in test accuracy (points)", "", names)
    layout |= {"showlegend": True, "shapes": [marker_line(0, dash="solid")], "bargap": 0.3}
    layout["height"] = max(300, 110 + 48 * len(cells))
    return chart(data, layout, ["cell", "effect", "difference", "low", "high"], rows)


def reaching(arms: Sequence[Json]) -> Json:
    shown = [arm for arm in arms if arm["updates"] is not None]
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [arm["updates"] for arm in shown],
        "y": list(range(len(shown))),
        "marker": {"color": [arm_colour(arm["arm"]) for arm in shown]},
        "hovertemplate": "%{x:,.0f} updates<extra></extra>",
    }
    layout = rows_layout("Updates, mean over seeds", "", [arm["arm"] for arm in shown])
    return chart([trace], layout, ["arm", "updates"], ([a["arm"], a["updates"]] for a in shown))


def spreads(found: Json) -> Json:
    names = {
        "between_arms": "Between orders",
        "by_luck": "By luck alone",
        "between_seeds": "Between seeds",
    }
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": percents(found[key] for key in names),
        "y": list(range(len(names))),
        "marker": {"color": [ACCENT, GUIDE, GUIDE]},
        "hovertemplate": "%{x:.2f} points<extra></extra>",
    }
    layout = rows_layout("Standard deviation of test accuracy (points)", "", [*names.values()])
    return chart([trace], layout, ["spread", "deviation"], ([key, found[key]] for key in names))


def breakdown(
    groups: Sequence[Json], title: str, names: Sequence[str], sides: Sequence[Json],
    chosen: int | None, link: object,
) -> Json:  # fmt: skip
    """A difference by level or class. A bar has the colour of the side that is ahead there."""
    trace = {
        "type": "bar",
        "x": list(range(len(groups))),
        "y": percents(group["difference"] for group in groups),
        "customdata": [[group["group"]] for group in groups],
        "hovertext": [text(names[group["group"]]) for group in groups],
        "hovertemplate": "%{hovertext}: %{y:+.2f} points<extra></extra>",
        "marker": {
            "color": [arm_colour(sides[group["difference"] < 0]["arm"]) for group in groups],
            "opacity": [1 if chosen in (None, group["group"]) else 0.3 for group in groups],
        },
    }
    layout: Json = {
        "xaxis": named_axis(title, [names[group["group"]] for group in groups]),
        "yaxis": axis("Difference (points)", fixedrange=True, zeroline=True, zerolinecolor=GUIDE),
        "hovermode": "x",
    }
    layout |= room_under([names[group["group"]] for group in groups])
    rows = ([names[g["group"]], g["samples"], g["difference"]] for g in groups)
    return chart([trace], layout, [title.lower(), "samples", "difference"], rows, link=str(link))


def ramps(cells: Sequence[Json]) -> Json:
    """Each continuous pacing function, as in the first cell that has it."""
    first = {cell["pacing"]: cell["ramp"] for cell in reversed(cells) if cell["ramp"]}
    lines = [{"arm": name, "samples": first[name]} for name in reversed(first)]
    return schedule(lines, "samples", [])


def by_level(view: Json, link: object) -> Json:
    names, title = ["", *view["level_names"]], MODALITIES[view["kind"]].level_name.capitalize()
    return breakdown(view["by_level"], title, names, view["sides"], view["filters"]["level"], link)
