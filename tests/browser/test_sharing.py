"""An admin invites a member, who shares a comparison with someone who has no account."""

import pytest
from playwright.sync_api import expect

from tests.support.team import PASSWORD, enrol


@pytest.fixture(scope="module")
def workers():
    return 0


def invite_and_join(page):
    page.goto("/people")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Make an invitation").click()
    expect(page.locator("#link")).to_contain_text("/join/")
    link = page.locator("#link").inner_text()
    page.goto("/account")
    page.get_by_label("What it is for").fill("Prometheus")
    page.get_by_role("button", name="Make a token").click()
    expect(page.locator("#tokens")).to_contain_text("Prometheus")
    token = {"Authorization": f"Bearer {page.locator('#token').inner_text()}"}
    assert page.request.get("/api/people", headers=token).status == 200
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    page.goto(link)
    page.get_by_label("Name").fill("member")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Join").click()


def test_a_link_opens_without_an_account_until_it_is_revoked(dashboard, server, studied, browser):
    page, stepwell = dashboard.page, server[0]
    stepwell.copy_of(studied)
    enrol(stepwell, "admin", "admin")
    invite_and_join(page)
    page.get_by_role("link", name="Tiny").click()
    page.locator("#edit > summary").click()
    page.get_by_label("Tags").fill("paper")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".tag")).to_have_text("paper")
    page.locator("#study-actions").get_by_role("link", name="Compare").click()
    page.get_by_label("Title").fill("For the <b>reviewers")
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Your comment").fill("<script>alert(1)</script>")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator("#comments li")).to_contain_text("<script>alert(1)</script>")
    expect(page.locator("#comments li strong")).to_have_text("member")
    page.get_by_role("link", name="Share").click()
    page.get_by_role("button", name="Make a link").click()
    link = page.locator("#links .link").inner_text()

    with browser.new_context() as other:
        reader = other.new_page()
        reader.on("console", lambda line: dashboard.troubles.append(line.text))
        reader.goto(link)
        expect(reader.locator("h1")).to_have_text("For the <b>reviewers")
        expect(reader.locator(".verdict .big")).to_have_count(1)
        expect(reader.locator("#differences .scatterlayer .point")).to_have_count(1)
        expect(reader.locator("img")).to_have_count(0)
        assert other.request.get(f"{server[1]}/api/compare?saved=1").status == 401
        page.get_by_role("button", name="Revoke").click()
        page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
        expect(page.locator("#links")).to_have_count(0)
        assert other.request.get(link).status == 404
