"""The pages of a study name it and its dates, and link to those of the others that exist."""

from support.browser import chromium_page
from support.joining import small_project

from panelgrove.cli.compare import show_comparison

NAME = "<i>Value</i> & co"
CANDIDATES, LIVE = "Candidates' page", "Live page"


def followed(page, file):
    """The words of each link that a page's headers show, once it has led to a page of the study."""
    page.goto(file.as_uri())
    assert NAME in page.inner_text("header >> nth=0") and "2003-" in page.inner_text("main p")
    links = page.locator("header a:visible")
    shown = links.all_inner_texts()
    for number, words in enumerate(shown):
        links.nth(number).click()
        page.wait_for_url(lambda url: url != file.as_uri())
        assert NAME in page.title() and (words != "Trials" or page.is_visible("#trials"))
        page.goto(file.as_uri())
    return shown


def test_pages_link_to_one_another_as_they_come_and_go(tmp_path):
    project = small_project(tmp_path / "a #1")
    project.configure(name=NAME, candidates=["a"])
    report, candidates, live = (
        project.folder / f"{name}.html" for name in ("report", "candidates", "live")
    )
    with chromium_page() as page:
        project.build("candidate_verdicts")
        assert followed(page, candidates) == []

        assert project.invoke("score").exit_code == 0
        assert followed(page, live) == [CANDIDATES] and not report.exists()
        project.build()
        assert followed(page, live) == ["Report", CANDIDATES]
        assert followed(page, report) == [CANDIDATES, LIVE]

        first = project.copy(tmp_path / "first")
        project.configure(portfolio={"cost_bps": 30})
        project.build()
        assert followed(page, report) == [CANDIDATES] and not live.exists()
        assert followed(page, candidates) == ["Report", "Trials"]

        show_comparison(first.folder, project.folder, tmp_path / "both.html")
        links = followed(page, tmp_path / "both.html")
        assert links == ["Report", CANDIDATES, LIVE, "Report", "Trials", CANDIDATES]
    assert not (project.folder / "history" / "changed").exists()
