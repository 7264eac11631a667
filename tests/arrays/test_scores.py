import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.scores import StoredColumns, score_columns
from stepwell.curriculum.scores import score_logits
from stepwell.spreadsheets import table_rows


def test_ranks_come_from_the_key_where_the_values_have_underflowed():
    logits, labels = np.array([[900.0, 0], [0, 990], [2, 0], [0, 950]]), np.array([0, 1, 0, 1])
    scored = score_logits(logits, labels)
    columns = score_columns(scored, labels, "miss", 2, "global")
    assert columns["miss"][[0, 1, 3]].tolist() == [0, 0, 0]
    assert columns["rank"].tolist() == [2, 0, 3, 1]
    assert columns["bin"].tolist() == [2, 1, 2, 1]
    assert score_columns(scored, labels, "miss", 2, "class")["bin"].tolist() == [1, 1, 2, 2]


def test_stored_columns_come_back_as_rows_at_full_precision(tmp_path):
    files, values = Files(str(tmp_path), tmp_path / "cache"), np.random.default_rng(0).random(5000)
    stored = StoredColumns(files, {"rank": files.save(np.arange(5000)), "miss": files.save(values)})
    rows = list(table_rows({**stored, "index": range(5000)}))
    assert rows == [(n, float(value), n) for n, value in enumerate(values)]
    assert {type(cell) for cell in rows[-1]} == {int, float}
