"""Back, Forward, reload, the keyboard and print, in Chromium and in Firefox."""

import shutil
import subprocess
import unicodedata

import pytest
from support.browser import chromium_page
from support.firefox import firefox_page
from support.studies import wait_for

from panelgrove.report.wording import number

CARD = "document.querySelector('#card[open] h2')?.textContent"
FOCUSED = "document.activeElement.closest('.listing tbody th')?.textContent"
FOCUS_IN_VIEW = """[document.activeElement.getBoundingClientRect()]
    .every((box) => document.elementFromPoint(box.x + 2, box.y + 2) === document.activeElement)"""
ROWS = """[...document.querySelectorAll('#features tbody tr:not([hidden]) th')]
    .map((cell) => cell.textContent)"""
FOLD = "document.querySelector('[data-fold]:not([hidden])').dataset.fold"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    firefox = request.param == "firefox"
    with firefox_page(tmp_path_factory.mktemp("profile")) if firefox else chromium_page() as page:
        yield page


@pytest.fixture
def visit(browser, finished):
    def go(fragment=""):
        browser.goto("about:blank")
        browser.goto((finished.folder / "report.html").as_uri() + fragment)
        return browser

    return go


def comes_to(page, expression, expected):
    try:
        wait_for(lambda: page.evaluate(expression) == expected, 5)
    finally:
        assert page.evaluate(expression) == expected


def test_back_closes_a_card_and_forward_opens_it_again(visit):
    page = visit()
    first, second = page.evaluate(ROWS)[:2]
    page.click("#features tbody button")
    comes_to(page, CARD, first)
    page.click("[data-step='1']")
    page.go_back()
    comes_to(page, CARD, None)
    comes_to(page, FOCUSED, second)
    assert page.evaluate("location.hash") == "#ledger"
    page.go_forward()
    comes_to(page, CARD, second)
    page.reload()
    comes_to(page, CARD, second)
    page.click("#card form button")
    comes_to(page, "location.hash", "#ledger")
    comes_to(page, FOCUSED, second)


def test_the_view_outlasts_a_link_a_reload_and_being_sent(visit):
    page = visit()
    page.focus("#search")
    for letter in "to_pr":
        page.keyboard.press(letter)
    page.focus("#status")
    page.keyboard.press("c")
    for _ in range(2):
        page.click("#features [data-key=feature] button")
    page.focus("#fold")
    page.keyboard.press("0")
    page.click("nav a[href='#holdout']")
    heading = "Math.round(document.querySelector('#holdout').getBoundingClientRect().top) < 200"
    view = f"[{ROWS}, {FOLD}, document.querySelector('#status').value, {heading}]"
    expected = [["earnings_to_price", "book_to_price"], "0", "false_discovery_controlled", True]
    comes_to(page, view, expected)
    page.reload()
    comes_to(page, view, expected)
    comes_to(visit(page.evaluate("location.hash")), view, expected)


def test_closing_a_linked_card_shows_its_row_even_if_a_filter_hid_it(visit):
    page = visit("#feature=momentum&search=noise")
    comes_to(page, CARD, "momentum")
    page.keyboard.press("Escape")
    comes_to(page, f"[{CARD}, {FOCUSED}, {FOCUS_IN_VIEW}]", [None, "momentum", True])
    assert page.evaluate("location.hash") == "#ledger"


def test_an_address_that_names_nothing_says_so(visit, tables):
    page = visit("#feature=%3Cb%3Egone&fold=99&status=no&sort=no")
    notice = "document.querySelector('#unknown:not([hidden])')?.textContent"
    comes_to(page, notice, "This report has no feature named “<b>gone”.")
    everything = tables["triage_ledger"]["feature"].to_list()
    assert page.evaluate(f"[{CARD}, {ROWS}, {FOLD}]") == [None, everything, "2"]


def test_the_keyboard_alone_sorts_opens_steps_and_closes(visit):
    page = visit()
    page.focus("#features thead th:last-child button")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    names = page.evaluate("[...features.tBodies[0].rows].map((row) => row.cells[0].textContent)")
    assert page.evaluate("document.querySelectorAll('#features [aria-sort]').length") == 1
    page.keyboard.press("Enter")
    comes_to(page, CARD, names[0])
    page.keyboard.press("ArrowRight")
    comes_to(page, CARD, names[1])
    page.keyboard.press("Escape")
    comes_to(
        page, f"[{CARD}, {FOCUSED}, location.hash.includes('feature=')]", [None, names[1], False]
    )


def test_sorting_returns_to_the_first_row(visit):
    page, frame = visit(), "document.querySelector('#features').parentElement"
    page.evaluate(f"{frame}.style.maxHeight = '120px'")
    page.evaluate(f"{frame}.scrollTop = 100")
    page.focus("#features [data-key=t] button")
    assert page.evaluate(f"{frame}.scrollTop") > 0
    page.keyboard.press("Enter")
    comes_to(page, f"{frame}.scrollTop", 0)


def sheets(page):
    """The text of each printed sheet of A4."""
    if shutil.which("pdftotext") is None:
        pytest.skip("there is no `pdftotext` on PATH")
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=page.pdf(format="A4"))
    return unicodedata.normalize("NFKC", text.decode()).split("\f")[:-1]


def test_a_print_on_a4_has_every_column_of_the_ledger_and_wastes_no_sheet(visit, tables):
    printed = sheets(visit())
    row = tables["triage_ledger"].filter(feature="momentum").row(0, named=True)
    figures = f"{number(row['ic_mean'], '+.4f')} {number(row['t'], '+.2f')}"
    lines = (line.split() for sheet in printed for line in sheet.splitlines())
    line = next(line for line in lines if figures in " ".join(line))
    assert line[0] == "momentum"
    assert line[-2:] == [number(row["coverage"], ".0%"), row["family"]]
    assert 2 < len(printed) <= 10


def test_one_page_prints_the_summary_and_a_printed_card_has_its_name(visit, finished):
    page = visit()
    page.evaluate("void (window.print = () => {})")
    page.click("#print-summary")
    (summary,) = sheets(page)
    assert "Sharpe ratio" in summary and "Sealed" in summary
    (card,) = sheets(visit("#feature=momentum"))
    assert card.split()[:2] == ["momentum", "confirmed"] and "Mean IC" in card
    assert finished.study.name in card
