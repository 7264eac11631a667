"""From a folder of questions to a task's histogram, and from there to its questions."""

import shutil

from playwright.sync_api import expect

from tests.support.shapes import write_shapes


def launch_from_the_form(page):
    page.get_by_role("link", name="Study this dataset").click()
    expect(page.locator(".presets [aria-current]")).to_contain_text("Question types")
    for section in ("student", "tasks"):
        page.locator(f"#{section}-advanced summary").click()
    typed = {"Seeds": "0, 1", "Width": "16", "Input size": "32", "Batch size": "32"}
    typed |= {"Warm-up epochs": "2", "Epochs a stage": "2", "Smallest task": "5"}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    expect(page.locator("#updates td.n").first).to_have_text("84")
    expect(page.locator("[data-kind=empty-group]")).to_contain_text("the group Other")
    page.get_by_role("button", name="Launch study").click()
    expect(page.locator("#study-state")).to_have_text("Finished")


def test_a_task_is_followed_from_its_histogram_to_its_questions(dashboard, tmp_path):
    page = dashboard.page
    page.goto("/datasets")
    archive = shutil.make_archive(tmp_path / "shapes", "zip", write_shapes(tmp_path / "source"))
    page.locator("input[multiple]").set_input_files(archive)
    page.get_by_role("button", name="Import").click()
    page.get_by_role("link", name="shapes").click()
    launch_from_the_form(page)
    expect(page.locator("#arms th.level").first).to_have_text("Yes/No")

    page.get_by_role("link", name="Tasks", exact=True).click()
    page.get_by_label("Task", exact=True).select_option(label="what color is the")
    expect(page.locator("#losses h2")).to_contain_text("what color is the")
    found = dashboard.api("/studies/1/tasks?task=3")["histograms"][1]
    assert dashboard.traces("losses-1")[0]["y"] == found["counts"][-1]
    dashboard.drag("losses-1", 0.002, 0.998)
    expect(page.locator("#total")).to_have_text("30 training questions")
    first = page.locator("#samples .question").first
    expect(first.locator(".asked")).to_have_text("What color is the shape?")
    expect(first.locator(".said")).to_contain_text("→")
    first.click()
    page.wait_for_function("() => document.querySelector('img.photo')?.naturalWidth === 32")
