"""What the server keeps between requests is what it would work out afresh."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from stepwell.arrays.per_sample import counts_within, packed
from stepwell.backend.comparisons.verdicts import _judged_cell
from stepwell.backend.runs import curves
from stepwell.backend.studies import actions as study_actions
from stepwell.backend.studies import listing
from stepwell.backend.studies import views as study_views
from stepwell.caching import MAX_CHARACTERS, memoized_text
from stepwell.worker.jobs.recorder import Recorder

PAGES = ("/studies", "/studies/1", "/studies/1/curves", "/compare?item=1:0:pacing&item=1:0:12354")
STUDY = {"arms": ["pacing", "12345", "12354"], "seeds": [0]}


def test_no_reply_goes_stale_as_a_study_trains_is_cancelled_and_grows(
    either, client_of, monkeypatch
):
    client, record, seen = client_of(either), Recorder.on_epoch_end, []

    def check():
        kept = [client.get(f"/api{page}").json() for page in PAGES]
        for function in (study_views._results, listing._summary, curves.curves_of, _judged_cell):
            function.cache_clear()
        assert kept == [client.get(f"/api{page}").json() for page in PAGES]
        seen.append(sum(run["done"] for run in (*kept[1]["teachers"], *kept[1]["runs"])))

    monkeypatch.setattr(Recorder, "on_epoch_end", lambda *given: (record(*given), check()))
    either.add_dataset()
    either.launch(**STUDY)
    check()
    either.work_off(most=4)
    for change in (
        study_actions.cancel,
        study_actions.retry,
        lambda *both: study_actions.add_seeds(*both, 1),
    ):
        change(either.services, 1)
        check()
    assert seen[:12] == list(range(12))


def test_a_pages_queries_do_not_grow_with_its_runs(laptop, client_of):
    client, sent, counts = client_of(laptop), [], []
    event.listen(
        laptop.services.database.engine, "before_cursor_execute", lambda *a: sent.append(a)
    )
    laptop.add_dataset()
    laptop.launch(**STUDY)
    for _ in range(2):
        study_actions.add_seeds(laptop.services, 1, 20)
        sent.clear()
        assert {client.get(page).status_code for page in ("/", PAGES[1], PAGES[3])} == {200}
        counts.append(len(sent))
    assert counts[0] == counts[1] > 0


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 200), st.integers(0, 99))
def test_counting_packed_bits_agrees_with_a_plain_sum(count, seed):
    marks, groups = np.random.default_rng(seed).random((2, 3, count)) < 0.5
    expected = [[(row & group).sum() for group in groups] for row in marks]
    assert counts_within(list(map(packed, marks)), groups).tolist() == expected


def test_text_is_kept_by_the_values_that_it_was_written_from():
    calls = []
    write = memoized_text(lambda value: calls.append(value) or repr(value))
    pixels = np.zeros((2, 3), np.uint8)
    values = [1, 1.0, True, "1", pixels, pixels.reshape(3, 2), "long" * MAX_CHARACTERS]
    assert [write(value) for value in values * 2] == [repr(value) for value in values * 2]
    assert len(calls) == len(values) + 1
    pixels[0, 0] = 7
    assert "7" in write(pixels)
