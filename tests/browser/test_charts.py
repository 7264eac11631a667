"""Charts on a phone and on a laptop: the plot keeps its room, and no words are cut or cryptic."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.installation import clothes

MEASURE = """(plot) => {
  const frame = plot.querySelector(".main-svg").getBoundingClientRect();
  const words = [...plot.querySelectorAll(".xtick text, .ytick text, .xtitle, .ytitle")];
  const cut = words.filter((each) => {
    const box = each.getBoundingClientRect();
    return Math.max(frame.left - box.left, box.right - frame.right, box.bottom - frame.bottom) > 1;
  });
  const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
  return {
    cut: cut.map((each) => each.textContent),
    words: words.map((each) => each.textContent),
    room: Math.min(area.width / plot.clientWidth, area.height / frame.height),
  };
}"""
SHOWN_WHOLE = "(box) => box.scrollWidth <= box.clientWidth"


def measured(page, chart):
    plot = page.locator(f"#{chart} .plot")
    plot.scroll_into_view_if_needed()
    expect(plot.locator(".nsewdrag")).to_be_attached()
    return plot.evaluate(MEASURE)


def assert_fits(page, *charts):
    for chart in charts:
        found = measured(page, chart)
        assert found["cut"] == [] and found["room"] > 0.3, (chart, found)


@pytest.fixture(scope="module")
def workers():
    return 0


@pytest.fixture(scope="module")
def served(server):
    """Thirty classes with long names, and a study with a small learning rate."""
    stepwell, arrays = server[0], clothes(120, 60)
    names = [f"balance_not_updated_after_cheque_or_cash_deposit_{n}" for n in range(30)]
    arrays |= {"classes": np.array(names), "train_labels": np.arange(120) % 30}
    stepwell.add_dataset(arrays=arrays | {"test_labels": np.arange(60) % 30})
    random = np.random.default_rng(0)
    teacher = stepwell.add_logits(
        train_logits=random.normal(size=(120, 30)), test_logits=random.normal(size=(60, 30))
    )
    student = {"model": "small-cnn", "epochs": 5, "lr": 0.0002}
    arms = ["baseline", "pacing", "anti-curriculum"]
    stepwell.launch(arms=arms, seeds=[0], teacher=teacher, student=student)
    stepwell.work_off()


def test_the_differences_chart_keeps_its_room_on_a_phone(served, dashboard, browser, tmp_path):
    page = dashboard.page
    page.goto("/studies/1")
    expect(page.locator("#study-state")).to_have_text("Finished")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/compare?item=1:0:baseline&item=1:0:anti-curriculum")
    assert_fits(page, "differences")
    assert measured(page, "differences")["room"] > 0.45

    report = tmp_path / "report.html"
    report.write_bytes(page.request.get("/api/studies/1/export/report.html").body())
    with browser.new_page(viewport={"width": 390, "height": 800}) as file:
        file.goto(report.as_uri())
        assert_fits(file, "differences-0", "updates-0")


def test_long_class_names_leave_the_counts_in_view(served, dashboard):
    page = dashboard.page
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto("/datasets/1/difficulty")
        assert_fits(page, "matrix", "make-up")
        assert page.locator("#pairs .table").evaluate(SHOWN_WHOLE)
        assert page.locator("#matrix .heatmap-label").count() == 20 * 20
        assert page.locator("html").evaluate(SHOWN_WHOLE)
    page.goto("/datasets/1/grid")
    assert_fits(page, "class-counts")


def test_a_cell_of_the_overlap_opens_its_samples(served, dashboard):
    dashboard.page.goto("/datasets/1/scores")
    count = dashboard.api("/datasets/1/scores")["overlap"][0][0]
    dashboard.click("overlap", 0.1, 0.1)
    expect(dashboard.page.locator("#total")).to_have_text(f"{count} images")


def test_a_small_learning_rate_is_written_as_a_number(served, dashboard):
    dashboard.page.goto("/runs/1")
    assert "0.0002" in measured(dashboard.page, "lr")["words"]
