"""A browser page, with what the tests do to Stepwell's charts."""

from dataclasses import dataclass

from playwright.sync_api import Page, expect


@dataclass
class Dashboard:
    page: Page
    troubles: list

    def api(self, path):
        return self.page.request.get(f"/api{path}").json()

    def plot(self, chart):
        plot = self.page.locator(f"#{chart} .plot")
        plot.scroll_into_view_if_needed()
        expect(plot.locator(".nsewdrag")).to_be_attached()
        return plot

    def traces(self, chart):
        """What Plotly has drawn, less the bands around lines."""
        return self.plot(chart).evaluate("plot => plot.data.filter((trace) => !trace.fill)")

    def drag(self, chart, start, end):
        """From one share of the plot's width to another."""
        box = self.plot(chart).locator(".nsewdrag").bounding_box()
        x, y = box["x"], box["y"] + box["height"] / 2
        self.page.mouse.move(x + start * box["width"], y)
        self.page.mouse.down()
        self.page.mouse.move(x + end * box["width"], y, steps=5)
        self.page.mouse.up()

    def click(self, chart, across, down):
        box = self.plot(chart).locator(".nsewdrag").bounding_box()
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        expect(self.page.locator(f"#{chart} .hoverlayer > *").first).to_be_attached()
        self.page.mouse.down()
        self.page.mouse.up()

    def download(self, locator):
        with self.page.expect_download() as started:
            locator.click()
        return started.value.path().read_bytes()
