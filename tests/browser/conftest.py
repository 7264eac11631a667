"""Chromium on a real server with real workers."""

from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.dashboard import Dashboard
from tests.support.installation import Installation
from tests.support.programs import OFFLINE, program

PATIENCE = 120_000
HIDDEN_UNTIL_READY = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("html { visibility: hidden }");
  document.adoptedStyleSheets = [sheet];
  addEventListener("DOMContentLoaded", () => (document.adoptedStyleSheets = []));
}"""
"""A test is quicker than any person, and would use a control before its script has loaded."""


@pytest.fixture(scope="session")
def browser():
    # The whole browser draws its own window's parts for each context, even when headless.
    path = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[*OFFLINE, "--process-per-site"]
        )


@pytest.fixture(scope="module")
def workers():
    """A worker takes seconds to load torch, so a module that needs none overrides this."""
    return 1


@pytest.fixture(scope="module")
def server(browser, workers, tmp_path_factory, cheap_passwords):
    """An empty Stepwell, and its address."""
    with closing(Installation(tmp_path_factory.mktemp("served"))) as stepwell:
        yield stepwell, stepwell.serve("serve", "--workers", workers)[1]


@pytest.fixture(scope="module")
def context(browser, server):
    """Its first page stays open, and so does the process that has compiled Plotly's script."""
    viewport = {"width": 1280, "height": 900}
    with browser.new_context(base_url=server[1], viewport=viewport) as context:
        context.set_default_timeout(PATIENCE)
        context.add_init_script(HIDDEN_UNTIL_READY)
        context.new_page().goto("/healthz")
        yield context


@pytest.fixture
def dashboard(context, server):
    """It fails the test on a console error, or on a request to another host."""
    own, troubles = (server[1], "data:", "blob:"), []
    context.clear_cookies()
    context.pages[0].evaluate("localStorage.clear()")
    with context.new_page() as page:
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(own) or troubles.append(sent.url))
        yield Dashboard(page, troubles)
    assert troubles == []
