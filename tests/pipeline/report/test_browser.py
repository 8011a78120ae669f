from contextlib import contextmanager

import polars as pl
import pytest
from playwright.sync_api import expect
from support.browser import chromium_page
from support.report import PROVENANCE, words
from support.studies import Project

from panelgrove.report import chart, render_report

NAMES = {
    "book_to_price": "<script>alert(1)</script>",
    "earnings_to_price": "</template><img src=x onerror=alert(1)>",
    "momentum": "=1+1|\"a\" & 'b'",
    "accruals": "{{ 7 * 7 }} %s #a+b",
    "reversal": "^re.*$",
    "quality": "質" * 3 + "W" * 120,
}

A4_INSIDE_MARGINS = 718

CLIPPED_TEXT = """() => [...document.querySelectorAll("svg text")].filter((text) => {
    const [inner, outer] = [text, text.ownerSVGElement].map((e) => e.getBoundingClientRect());
    return inner.left < outer.left - 1 || inner.right > outer.right + 1 ||
        inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
}).map((text) => text.textContent)"""


@pytest.fixture(scope="module")
def browser_page():
    with chromium_page() as page:
        yield page


@contextmanager
def opened(page, project, fragment=""):
    """The report, watched for any request, console message, script error or alert."""
    address, seen = (project.folder / "report.html").as_uri(), []
    listeners = {
        "request": lambda request: request.url == address or seen.append(request.url),
        "console": lambda message: seen.append(message.text),
        "pageerror": lambda error: seen.append(error.message),
        "dialog": lambda dialog: (seen.append(dialog.message), dialog.dismiss()),
    }
    page.goto("about:blank")
    page.set_viewport_size({"width": 1366, "height": 900})
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.goto(address + fragment)
        yield page
        # Closing a card goes back in the history, which would interrupt the next test's visit.
        page.wait_for_function(
            "!history.state?.overListing || document.querySelector('#card').open"
        )
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert seen == []


def shown(page):
    return page.locator("#features tbody tr:visible th").all_text_contents()


def test_the_ledger_sorts_with_missing_values_last(browser_page, finished, tables):
    ledger = tables["triage_ledger"]
    assert ledger["ic_mean"].null_count()
    with opened(browser_page, finished) as page:
        assert shown(page) == ledger["feature"].to_list()
        for descending in (False, True):
            page.locator("#features").get_by_role("button", name="Mean IC").click()
            expected = ledger.sort("ic_mean", descending=descending, nulls_last=True)
            assert shown(page) == expected["feature"].to_list()
        page.locator("#features").get_by_role("button", name="Feature").click()
        assert shown(page) == sorted(ledger["feature"])


@pytest.fixture(scope="module")
def crowded(finished, with_candidate, tmp_path_factory):
    """A report with a fund, a candidate and two trials, and so with every key figure."""
    trials = with_candidate["trials"]
    earlier = trials.with_columns(pl.col("trial") + 1, current=False)
    tables = with_candidate | {"trials": pl.concat([trials, earlier])}
    folder = tmp_path_factory.mktemp("crowded")
    (folder / "report.html").write_text(render_report(tables, finished.study, PROVENANCE), "utf-8")
    return Project(finished.study_file, folder)


def test_the_first_screen_holds_the_key_figures_and_the_funds_value(browser_page, crowded):
    with opened(browser_page, crowded) as page:
        page.set_viewport_size({"width": 1366, "height": 768})
        tiles = page.locator(".key-figures a").all()
        assert len(tiles) == 9 and len({t.locator("b").bounding_box()["y"] for t in tiles}) == 1
        assert page.inner_text(".value h4") == "The funds' value after costs"
        value = page.locator(".value svg:visible").bounding_box()
        assert value["y"] + value["height"] <= 768
        places = {tile.get_attribute("href") for tile in tiles}
        assert "#findings" not in places and all(page.is_visible(place) for place in places)


def test_no_charts_text_is_small_on_a_phone(browser_page, crowded):
    sizes = """() => [...document.querySelectorAll("svg")].filter((svg) => svg.checkVisibility())
        .map((svg) => svg.getScreenCTM().a * svg.getAttribute("font-size"))"""
    with opened(browser_page, crowded, "#feature=momentum") as page:
        page.set_viewport_size({"width": 390, "height": 700})
        found = page.evaluate(sizes)
        assert len(found) > 30 and min(found) >= 10.5


def test_the_ledger_filters(browser_page, finished, tables):
    ledger = tables["triage_ledger"]
    with opened(browser_page, finished) as page:
        page.fill("#search", "TO_PRICE")
        assert sorted(shown(page)) == ["book_to_price", "earnings_to_price"]
        assert page.inner_text("#shown") == f"2 of {ledger.height}"
        page.fill("#search", "")
        page.select_option("#status", label="confirmed")
        assert shown(page) == ledger.filter("confirmed")["feature"].to_list()
        page.check("#representatives")
        assert (
            shown(page) == ledger.filter("confirmed", "cluster_representative")["feature"].to_list()
        )


def test_a_card_opens_steps_and_closes(browser_page, finished, tables):
    features = tables["triage_ledger"]["feature"].to_list()
    with opened(browser_page, finished) as page:
        page.locator("#features").get_by_role("button", name=features[0], exact=True).click()
        assert page.inner_text("#card h2") == features[0]
        assert page.locator("#card svg:visible").count() == 7
        for drawn in page.locator("#card svg").all():
            assert features[0] in drawn.get_attribute("aria-label")
        page.get_by_role("button", name="Previous").click()
        assert page.inner_text("#card h2") == features[-1]
        page.keyboard.press("Escape")
        assert not page.is_visible("#card")


def test_a_fold_can_be_chosen(browser_page, finished):
    with opened(browser_page, finished) as page:
        assert page.locator("[data-fold]:visible").get_attribute("data-fold") == "2"
        page.select_option("#fold", "0")
        assert "Fold 0" in page.locator("[data-fold]:visible").inner_text()


def test_the_watch_notices_a_request_and_an_error(browser_page, tmp_path):
    (tmp_path / "report.html").write_text('<img src="gone.png"><script>fault()</script>')
    with (
        pytest.raises(AssertionError) as raised,
        opened(browser_page, Project(tmp_path / "study.yaml", tmp_path)),
    ):
        pass
    assert raised.match(r"gone\.png|fault")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    project = Project.simulate(tmp_path_factory.mktemp("awkward"))
    project.edit_panel(lambda panel: panel.rename(NAMES))
    project.configure(
        name="</title><script>alert(2)</script>",
        families={"<i>family</i>": ["noise_*"]},
        trees={"significance": None, "max_depth": 2},
    )
    project.build()
    return project


def test_awkward_names_stay_text(browser_page, awkward):
    with opened(browser_page, awkward) as page:
        assert page.inner_text("h1") == awkward.study.name
        for name in NAMES.values():
            page.fill("#search", name)
            assert shown(page) == [name]
            page.click("#features tbody tr:visible button")
            assert page.text_content("#card h2") == name
            assert page.locator("script").count() == 1
            assert page.locator("img, i").count() == 0
            link = page.url
            page.keyboard.press("Escape")
            page.wait_for_url(lambda url: "feature=" not in url)
            page.goto(link)
            expect(page.locator("#card")).to_be_visible()
            assert page.text_content("#card h2") == name
            page.keyboard.press("Escape")
            page.wait_for_url(lambda url: "feature=" not in url)


def test_awkward_names_stay_text_in_a_chart_of_its_own(awkward):
    tables = awkward.tables()
    drawn = chart("ranked_features", tables)
    assert {NAMES["book_to_price"], NAMES["momentum"], NAMES["reversal"]} <= set(words(drawn))
    assert drawn.png().startswith(b"\x89PNG")
    unprintable = tables["triage_ledger"].with_columns(pl.col("feature") + "\x00\x1b")
    assert "^re.*$\ufffd\ufffd" in words(chart("ranked_features", {"triage_ledger": unprintable}))


@pytest.mark.parametrize("width", [1366, 800, 375])
def test_nothing_is_clipped_and_the_page_does_not_scroll_sideways(browser_page, awkward, width):
    with opened(browser_page, awkward, f"#feature={NAMES['quality']}") as page:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.is_visible("#card")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CLIPPED_TEXT) == []


def test_a_phone_shows_a_number_beside_even_the_longest_name(browser_page, awkward):
    with opened(browser_page, awkward) as page:
        page.set_viewport_size({"width": 375, "height": 700})
        number = page.locator("#features td.number").first.bounding_box()
        frame = page.locator(".scroll:has(#features)").bounding_box()
        assert number["x"] + number["width"] <= frame["x"] + frame["width"]


def test_a_phone_shows_the_whole_of_the_models_charts_and_the_folds(browser_page, finished):
    with opened(browser_page, finished) as page:
        page.set_viewport_size({"width": 390, "height": 700})
        for title in ("cumulative IC", "bets on", "pruning curve", "The folds"):
            box = page.locator(f"figure:visible:has(h4:has-text('{title}')) .scroll")
            assert box.evaluate("(box) => box.scrollWidth <= box.clientWidth + 1"), title


def test_on_a_phone_the_cards_buttons_have_a_bar_of_their_own(browser_page, finished):
    with opened(browser_page, finished, "#feature=momentum") as page:
        page.set_viewport_size({"width": 375, "height": 700})
        bar, title = (page.locator(part).bounding_box() for part in ("#card .controls", "#card h2"))
        assert bar["y"] + bar["height"] <= title["y"]
        assert bar["width"] > title["width"]


def test_every_column_fits_a4(browser_page, awkward):
    too_wide = """() => [...document.querySelectorAll("main .scroll")]
        .filter((box) => box.scrollWidth > box.clientWidth + 1)
        .map((box) => box.textContent.slice(0, 80))"""
    with opened(browser_page, awkward) as page:
        page.set_viewport_size({"width": A4_INSIDE_MARGINS, "height": 1000})
        page.evaluate("document.querySelectorAll('details').forEach((d) => d.open = true)")
        assert page.evaluate(too_wide)
        page.emulate_media(media="print")
        try:
            assert page.evaluate(too_wide) == []
        finally:
            page.emulate_media(media="screen")
