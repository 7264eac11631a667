"""The explorer's numbers and pictures, against the exported table and the source's pixels."""

import base64
import io
from itertools import pairwise

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from PIL import Image
from scipy import special, stats

from tests.support.installation import clothes

SCORE = "confusion-aware"


@pytest.fixture(scope="module")
def table(reader):
    rows = pyarrow.csv.read_csv(io.BytesIO(reader.get("/api/datasets/1/samples.csv").content))
    return {name: np.array(column) for name, column in rows.sort_by("index").to_pydict().items()}


def test_the_score_is_the_papers_formula_on_the_teachers_logits(studied, api, table):
    from stepwell.backend.store.tables import Scoring

    with studied.services.database.read() as session:
        stored = session.get_one(Scoring, 1).job.result["logits"]["train"]
    shares = special.softmax(studied.services.files.load(stored).astype(float), axis=1)
    for index, label in enumerate(clothes()["train_labels"]):
        wrong = np.delete(shares[index], label)
        assert table[SCORE][index] == pytest.approx(wrong.sum() * np.var(wrong / wrong.sum()))
    assert (table["rank"] == stats.rankdata(table[SCORE]) - 1).all()
    assert (table["bin"] == table["rank"] // 60 + 1).all()
    shown = api("/datasets/1/samples/train/7")["probabilities"]
    assert [each["p"] for each in shown] == pytest.approx(sorted(shares[7], reverse=True))


def test_parquet_holds_the_same_numbers_as_csv(reader, table):
    file = io.BytesIO(reader.get("/api/datasets/1/samples.parquet").content)
    exact = pyarrow.parquet.read_table(file).sort_by("index").to_pydict()
    assert exact == {name: column.tolist() for name, column in table.items()}


@pytest.mark.parametrize("axis", ["log", "linear"])
def test_every_bar_opens_exactly_the_samples_that_it_counts(api, table, axis):
    view = api("/datasets/1/difficulty", axis=axis)
    uncertain = {"uncertain": True}
    for name, filters in [("score", {}), ("p_true", {}), ("confusion", uncertain)]:
        bars, inner = view[name], [None, *view[name]["edges"][1:-1], None]
        assert sum(bars["counts"]) == ((table["p_true"] < 0.95).sum() if filters else 300)
        for count, (low, high) in list(zip(bars["counts"], pairwise(inner), strict=True))[::3]:
            ends = {"low": low, "high": high}
            query = filters | {key: end for key, end in ends.items() if end is not None}
            assert api("/datasets/1/samples", by=bars["column"], limit=1, **query)["total"] == count
    assert view["score"]["log"] == (axis == "log")
    assert view["score"]["percentile_90"] == pytest.approx(np.percentile(table[SCORE], 90))


def test_the_matrix_the_pairs_and_the_make_up_count_the_table(api, table):
    view = api("/datasets/1/difficulty")
    matrix, make_up = np.zeros((10, 10), int), np.zeros((5, 10), int)
    np.add.at(matrix, (table["label"], table["predicted"]), 1)
    np.add.at(make_up, (table["bin"] - 1, table["label"]), 1)
    assert (view["matrix"]["counts"], view["make_up"]) == (matrix.tolist(), make_up.tolist())
    assert view["pairs"][0]["count"] == (matrix - np.diag(np.diag(matrix))).max()
    means = [table[SCORE][table["label"] == label].mean() for label in range(10)]
    assert [bars["mean"] for bars in view["by_class"]] == pytest.approx(means)


def test_each_class_shows_its_easiest_and_hardest_with_their_own_pixels(api, table):
    for row in api("/datasets/1/browse")["extremes"]:
        own = sorted(np.flatnonzero(table["label"] == row["label"]), key=table[SCORE].__getitem__)
        assert [card["index"] for card in row["easiest"]] == own[:6]
        assert [card["index"] for card in row["hardest"]] == own[:-7:-1]
        card = row["hardest"][0]
        image = Image.open(io.BytesIO(base64.b64decode(card["thumbnail"].partition(",")[2])))
        assert (np.asarray(image) == clothes()["train_images"][card["index"]].squeeze()).all()


def test_a_selection_is_the_same_in_the_grid_the_export_and_the_arrow_keys(api, reader, table):
    query = {"bin": 5, "wrong": True, "by": "margin", "order": "low"}
    passing = np.flatnonzero((table["bin"] == 5) & (table["predicted"] != table["label"]))
    expected = sorted(passing, key=table["margin"].__getitem__)
    assert len(expected) > 3
    batch = api("/datasets/1/samples", offset=1, limit=2, **query)
    assert [card["index"] for card in batch["samples"]] == expected[1:3]
    lines = reader.get("/api/datasets/1/samples.csv", params=query).text.splitlines()
    assert [int(line.partition(",")[0]) for line in lines[1:]] == expected
    for place, before, after in [(0, None, expected[1]), (len(expected) - 1, expected[-2], None)]:
        sample = api(f"/datasets/1/samples/train/{expected[place]}", **query)
        assert (sample["place"], sample["previous"], sample["next"]) == (place, before, after)


def test_each_chart_of_the_grid_counts_under_the_other_filters(api, table):
    view = api("/datasets/1/grid", label=3, bin=2)
    assert (
        view["by_bin"] == np.bincount(table["bin"][table["label"] == 3], minlength=6)[1:].tolist()
    )
    in_bin = np.bincount(table["label"][table["bin"] == 2], minlength=10)
    assert view["by_class"]["counts"] == in_bin.tolist()
    assert sum(view["histogram"]["counts"]) == view["total"] == in_bin[3]


@pytest.mark.parametrize("other", ["miss", "forgetting"])
def test_agreement_is_spearmans_with_ties_shared(api, table, other):
    view = api("/datasets/1/scores", b=f"1:{other}")
    assert view["correlation"] == pytest.approx(stats.spearmanr(table[SCORE], table[other])[0])
    bins = (stats.rankdata(table[other], "ordinal") - 1) // 60 + 1
    assert view["same_bin"] == pytest.approx((bins == table["bin"]).mean())
    assert view["data_map"]["confidence"] == pytest.approx(1 - table["confidence"])


def test_an_empty_selection_exports_its_header(reader):
    assert reader.get("/api/datasets/1/samples.csv?low=5").text.count("\n") == 1
    file = io.BytesIO(reader.get("/api/datasets/1/samples.parquet?low=5").content)
    assert pyarrow.parquet.read_table(file).num_rows == 0
