"""The page, in Chromium. Set KG_GCNR_TEST_BROWSER to a browser that must be there."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from running import post, serving

MARKUP = "<img src=x onerror=alert(1)> Rex"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    wanted = os.environ.get("KG_GCNR_TEST_BROWSER")
    path = shutil.which(wanted or "chromium")
    assert path or not wanted, f"There is no {wanted}."
    if not path:
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextlib.contextmanager
def opened(browser, client, width=1200):
    """The page, which must load nothing from elsewhere, and raise no error."""
    with browser.new_page(viewport={"width": width, "height": 800}) as page:
        addresses, errors = [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(str(client.base_url))
        yield page
        assert not errors and all(one.startswith(str(client.base_url)) for one in addresses)


def expect_list(page, answers, column="name"):
    expect(page.locator("#answers h3")).to_have_text([f"{a['rank']}. {a[column]}" for a in answers])


def test_the_keyboard_alone_picks_items_and_moves_a_slider(browser, films_run, films, tmp_path):
    with serving(films_run, events=tmp_path / "log") as client, opened(browser, client) as page:
        expect_list(page, films.recommend())
        page.keyboard.press("Tab")
        page.keyboard.type("film 2")
        page.keyboard.press("Enter")
        expect_list(page, films.recommend(history=["f2"]))
        expect(page.locator("#answers li").first.locator(".path").first).to_contain_text("Film 2")
        while not page.get_by_label("Diversity").and_(page.locator(":focus")).count():
            page.keyboard.press("Tab")
        page.keyboard.press("End")
        expect_list(page, films.recommend(history=["f2"], diversity=1))
        page.get_by_label("Remove Film 2").press("Enter")
        page.get_by_label("User id").fill("nobody")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("no user nobody")
        page.get_by_label("User id").fill("u3")
        page.keyboard.press("Enter")
        expect_list(page, films.recommend("u3", diversity=1))


def test_on_a_phone_it_asks_for_the_token_fits_and_keeps_names_as_text(
    browser, films_run, tmp_path
):
    (tmp_path / "token").write_text("a long secret\n")
    options = {"events": tmp_path / "log", "token_file": tmp_path / "token"}
    with serving(films_run, **options) as client, opened(browser, client, width=360) as page:
        client.headers["authorization"] = "Bearer a long secret"
        post(client, "/events", items=[{"item": "f1", "title": MARKUP, "genre": "Drama"}])
        page.get_by_label("needs its token").fill("a long secret")
        page.get_by_role("button", name="Use the token").click()
        page.get_by_label("Search the catalogue").fill("rex")
        page.get_by_label(f"Pick {MARKUP}").click()
        expect(page.locator(".reason").first).to_contain_text(MARKUP)
        assert not page.locator("img").count()
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_a_graph_is_asked_for_either_end_of_a_fact(browser, facts_run, facts, tmp_path):
    with serving(facts_run, events=tmp_path / "log") as client, opened(browser, client) as page:
        page.get_by_label("Relation", exact=True).select_option("speaks")
        for end, id_ in (("head", "person1"), ("tail", "language3")):
            page.get_by_label("Search the entities").fill(id_)
            page.get_by_label(f"Pick {id_}", exact=True).click()
            page.get_by_label("Ask for").select_option(end)
            expect_list(page, facts.complete(relation="speaks", **{end: id_}), "answer")
            expect(page.locator(".path").first).to_contain_text(id_)
