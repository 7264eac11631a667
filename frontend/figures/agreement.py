"""Figures that compare scores. A point shows its image, and opens it."""

from collections.abc import Sequence

from stepwell.frontend.figures.colours import ACCENT, level_colours
from stepwell.frontend.figures.parts import Json, axis, chart, heatmap, percents, text
from stepwell.frontend.links import Address
from stepwell.modalities import MODALITIES


def scatter(view: Json, sample: Address) -> Json:
    a, b = view["a"], view["b"]
    trace = _points(view, percents(a["percentile"]), percents(b["percentile"]), ACCENT)
    layout = {
        "xaxis": axis("Percentile under the first score", range=[-2, 102]),
        "yaxis": axis("Percentile under the second score", range=[-2, 102]),
    }
    rows = zip(view["points"]["index"], a["values"], b["values"], strict=True)
    return chart([trace], layout, ["index", a["label"], b["label"]], rows, **_links(view, sample))


def data_map(view: Json, sample: Address) -> Json:
    found, palette = view["data_map"], level_colours(view["scoring"]["bins"])
    columns = found["variability"], found["confidence"]
    trace = _points(view, *columns, [palette[number - 1] for number in found["bin"]])
    layout = {
        "xaxis": axis("Variability: deviation of p(true) over epochs", rangemode="tozero"),
        "yaxis": axis("Confidence: mean p(true)", range=[-0.02, 1.02]),
    }
    rows = zip(view["points"]["index"], *columns, found["bin"], strict=True)
    header = ["index", "variability", "mean p(true)", "bin"]
    return chart([trace], layout, header, rows, **_links(view, sample))


def overlap(view: Json, unit: str, grid: Address) -> Json:
    numbers = range(1, len(view["overlap"]) + 1)
    names = [f"{unit}{number}" for number in numbers]
    return heatmap(
        view["overlap"], ("First score", names), ("Second score", names), "samples",
        keys=(numbers, numbers),
        link=grid.but(a=view["a"]["name"], b=view["b"]["name"], a_bin="{0}", b_bin="{1}"),
    )  # fmt: skip


def correlations(matrix: Json, here: Address) -> Json:
    """Teachers' names are long, so their axes carry numbers that the page explains."""
    labels, keys = matrix["labels"], (matrix["names"], matrix["names"])
    if any(" " in label for label in labels):
        labels = [f"T{number}" for number in range(1, len(labels) + 1)]
    return heatmap(
        matrix["correlation"], ("First", labels), ("Second", labels), "rank correlation", ".2f",
        keys=keys, link=here.but(a="{0}", b="{1}"),
    )  # fmt: skip


def _points(view: Json, x: Sequence[object], y: Sequence[object], colour: object) -> Json:
    points, classes = view["points"], view["dataset"]["classes"]
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x,
        "y": y,
        "customdata": [[index] for index in points["index"]],
        "hovertext": [text(classes[label]) for label in points["label"]],
        "hovertemplate": "#%{customdata[0]} %{hovertext}<extra></extra>",
        "marker": {"color": colour, "size": 5, "opacity": 0.55},
    }


def _links(view: Json, sample: Address) -> dict[str, str]:
    image = {"image": str(sample.at(f"/api{sample.path}/image"))}
    return {"link": str(sample)} | ({} if MODALITIES[view["dataset"]["kind"]].has_text else image)
