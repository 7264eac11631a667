"""Figures of tasks: their losses, their ranks, and the answers of question types."""

from collections.abc import Sequence
from itertools import pairwise

from stepwell.frontend.figures.colours import ACCENT, FAINT, level_colours
from stepwell.frontend.figures.parts import (
    Json,
    axis,
    chart,
    heatmap,
    named_axis,
    percents,
    room_under,
    text,
)

MOST_TASKS = 80
ROW_HEIGHT, FRAME_HEIGHT = 22, 90


def losses(found: Json, address: object) -> Json:
    """A stage's last histogram as bars, which open their samples, and the earlier ones as lines."""
    edges, (*earlier, last) = found["edges"], found["counts"]
    centres = [(low + high) / 2 for low, high in pairwise(edges)]
    bars = {"type": "bar", "name": f"epoch {found['epochs'][-1]}", "marker": {"color": ACCENT}}
    data = [bars | {"x": centres, "y": last, "width": edges[1] - edges[0]}]
    data += [
        {"type": "scatter", "mode": "lines", "name": str(epoch), "x": centres, "y": counts}
        | {"line": {"color": colour, "width": 1, "shape": "hvh"}, "hoverinfo": "skip"}
        for epoch, counts, colour in zip(
            found["epochs"], earlier, level_colours(len(earlier)), strict=False
        )
    ]
    used = [n for n in range(len(centres)) if any(counts[n] for counts in found["counts"])]
    layout = {
        "xaxis": axis("Loss", showgrid=False, range=[edges[used[0]], edges[used[-1] + 1]]),
        "yaxis": axis("Samples", fixedrange=True),
        "showlegend": False,
        "dragmode": "select",
        "selectdirection": "h",
        "hovermode": "x",
    }
    rows = (
        [epoch, *ends, count]
        for epoch, counts in zip(found["epochs"], found["counts"], strict=True)
        for ends, count in zip(pairwise(edges), counts, strict=True)
    )
    brush = {"address": str(address), "edges": [None, *edges[1:-1], None]}
    return chart(data, layout, ["epoch", "from", "to", "samples"], rows, brush=brush)


def in_order(found: Json) -> list[Json]:
    """The tasks as the first paced stage ranks them, or else as they come into use."""
    stages = found["stages"]
    first = stages[0]["ranking"] if stages else None
    paced = (task for stage in stages if stage["name"] != "Warm-up" for task in stage["in_use"])
    order = dict.fromkeys([*(first or paced), *range(len(found["tasks"]))])
    return [found["tasks"][task] for task in order]


def ranks(found: Json, link: object = None) -> Json:
    """Each task's rank going into each stage. Those in use are shaded."""
    tasks, stages = in_order(found)[:MOST_TASKS], found["stages"]
    rankings = [None, *(stage["ranking"] for stage in stages)]
    paced = [(s, r) for s, r in zip(stages, rankings, strict=False) if s["name"] != "Warm-up"]
    rank_of = [{task: n for n, task in enumerate(r or s["in_use"], 1)} for s, r in paced]
    values = [[own.get(task["task"]) for own in rank_of] for task in tasks]
    shades = [[float(task["task"] in stage["in_use"]) for stage, _ in paced] for task in tasks]
    names = [stage["name"].removeprefix("Stage ") for stage, _ in paced]
    keys = [task["task"] for task in tasks], names
    figure = heatmap(values, _rows(tasks), ("Stage", names), "by rank", "d", shades, keys, link)
    figure["data"][0] |= {"zmin": 0, "zmax": 1}
    return _tall(figure, len(tasks))


def difficulty(found: Json, link: object = None) -> Json:
    """Shaded within each stage, since losses move less as training goes on."""
    tasks, stages = in_order(found)[:MOST_TASKS], [s for s in found["stages"] if s["difficulty"]]
    values = [[stage["difficulty"][task["task"]] for stage in stages] for task in tasks]
    tops = [max(stage["difficulty"]) or 1 for stage in stages]
    shades = [[value / top for value, top in zip(row, tops, strict=True)] for row in values]
    names = [stage["name"].removeprefix("Stage ") for stage in stages]
    keys, columns = ([task["task"] for task in tasks], names), ("Measured during", names)
    figure = heatmap(values, _rows(tasks), columns, "difficulty", ".2g", shades, keys, link)
    return _tall(figure, len(tasks))


def priors(row: Json, link: object) -> Json:
    """A question type's commonest answers, in train and in test."""
    data = [
        {"type": "bar", "name": split, "marker": {"color": colour}}
        | {"x": list(range(len(row["answers"]))), "y": percents(row["shares"][split])}
        | {"customdata": [[answer, split] for answer in row["answers"]]}
        | {"hovertext": list(map(text, row["answers"])), "hovertemplate": "%{hovertext}: %{y:.1f}%"}
        for split, colour in (("train", FAINT), ("test", ACCENT))
    ]
    layout: Json = {
        "xaxis": named_axis("Answer", row["answers"]),
        "yaxis": axis("Questions (%)", fixedrange=True),
        "showlegend": True,
    }
    layout |= room_under(row["answers"])
    rows = zip(row["answers"], row["shares"]["train"], row["shares"]["test"], strict=True)
    return chart(data, layout, ["answer", "train", "test"], rows, link=str(link))


def _rows(tasks: Sequence[Json]) -> tuple[str, list[str]]:
    return "Task", [task["name"] for task in tasks]


def _tall(figure: Json, rows: int) -> Json:
    figure["data"][0]["texttemplate"] = "%{text}"
    figure["layout"]["height"] = FRAME_HEIGHT + ROW_HEIGHT * max(rows, 6)
    return figure
