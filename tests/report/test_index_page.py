"""The cohort's page in a real browser."""

import csv

from angiolift.report.index import Entry, save_index
from tests.report.browsing import A4_WIDTH, HOSTILE, fits, middle_of, ready, visit
from tests.report.scenes import row_of


def names(page):
    return page.locator("tbody tr:not([hidden]) .name").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_the_worst_come_first_and_the_rest_sort_and_filter(report, page):
    visit(page, report / "index.html")
    page.wait_for_function("document.images[0].naturalWidth > 0")
    assert names(page)[:3] == ["=broken", "empty", "sub-3"]
    assert "200 mm³, against a median of 1,000 mm³" in page.inner_text("tr.odd")
    heading = page.locator("th").get_by_text("Volume, mm³", exact=True)
    heading.click()
    assert (names(page)[:2], names(page)[-1]) == (["empty", "sub-3"], "=broken")
    heading.click()
    assert (names(page)[0], names(page)[-1]) == ("sub-10", "=broken")
    page.click("th >> text=Scan")
    page.fill("[name=search]", "SUB")
    assert names(page) == ["sub-1", "sub-2", "sub-3", "sub-10", "sub-20"]
    page.select_option("[name=show]", "flagged")
    assert names(page) == ["sub-3"]
    page.fill("[name=search]", "<nobody>")
    assert page.inner_text("#nothing") == "No scan matches “<nobody>”."


def test_sort_search_and_view_survive_a_visit_to_a_scan(report, page):
    visit(page, report / "index.html")
    page.check("[value=gallery]")
    page.select_option("[name=order]", "-name")
    page.fill("[name=search]", "s")
    before = names(page)
    for back in (page.go_back, page.get_by_text("All scans").click):
        page.get_by_role("link", name=HOSTILE).click()
        page.wait_for_url("**/pages/*")
        assert page.inner_text("h1") == HOSTILE
        back()
        page.wait_for_url("**/index.html")
        ready(page)
        assert names(page) == before
        assert page.is_checked("[value=gallery]")
        assert page.inner_text("[aria-current=true] .name") == HOSTILE


def test_a_review_by_keyboard_is_kept_and_saved(report, page):
    visit(page, report / "index.html")
    press(page, "j", "r", "a", "r", "a", "k", "u")
    page.fill("[name=search]", "rare")  # typing decides nothing
    press(page, "a", "r")
    page.fill("[name=search]", "")
    page.reload()
    ready(page)
    assert page.inner_text("[name=progress]") == "1 accepted, 2 rejected"
    with page.expect_download() as download:
        page.click("text=Save review")
    with download.value.path().open(encoding="utf-8", newline="") as file:
        rows = {row["name"]: row["decision"] for row in csv.DictReader(file)}
    decided = {"'=broken": "rejected", "empty": "accepted", "sub-3": "rejected"}
    assert rows == dict.fromkeys([HOSTILE, "one-sided", "sub-1", "sub-2", "sub-10", "sub-20"], "") | decided
    page.select_option("[name=show]", "accepted")
    press(page, "j", "Enter")
    page.wait_for_url("**/pages/empty.html")


def test_a_decision_outlasts_a_growing_cohort_but_not_a_changed_mask(report, page, tmp_path):
    def rewrite(*volumes):
        picture = report / "thumbnails" / "empty.jpg"
        save_index(
            tmp_path / "index.html",
            [Entry(str(n), row_of(v), tmp_path / "none", picture) for n, v in enumerate(volumes)],
        )
        visit(page, tmp_path / "index.html")

    rewrite(1000, 1000)
    press(page, "j", "a", "a")
    rewrite(1000, 990, 1000)
    page.select_option("[name=show]", "accepted")
    assert names(page) == ["0"]


def test_each_artery_is_plotted_left_against_right_and_a_point_leads_to_its_scan(report, page):
    visit(page, report / "index.html")
    page.check("[value=arteries]")
    plot = page.locator("figure:has-text('(MCA)')")
    assert plot.locator("circle").count() == 5
    point, diagonal = plot.locator("circle.odd"), plot.locator("[stroke-dasharray]")
    assert sum(middle_of(point)) < sum(middle_of(diagonal)) - 50  # the wider left puts it above
    assert "right not measured" in page.inner_text("figure:has-text('(Pcom)')")
    point.click()
    page.wait_for_url("**/pages/sub-3.html")


def test_2000_rows_of_the_first_release_open_and_only_those_in_sight_are_drawn(report, page, tmp_path):
    picture = report / "thumbnails" / "empty.jpg"
    name = "site/sub-{0:04}/ses-baseline/anat/sub-{0:04}_ses-baseline_acq-tof_angio"
    save_index(
        tmp_path / "index.html",
        [Entry(name.format(n), row_of(), tmp_path / "none", picture) for n in range(2000)],
    )
    visit(page, tmp_path / "index.html")
    drawn = "[...document.images].filter(image => image.checkVisibility({contentVisibilityAuto: true}))"
    page.wait_for_function(f"{drawn}.length > 0")
    assert page.evaluate(f"{drawn}.length") < 50
    assert page.locator(".name").first.bounding_box()["height"] < 25  # one line
    assert page.locator("[value=arteries]").count() == 0
    page.fill("[name=search]", "sub-1999")
    assert names(page) == [name.format(1999)]


def test_every_view_fits_a_phone(report, phone):
    visit(phone, report / "index.html")
    for view in ("arteries", "gallery", "table"):
        phone.check(f"[value={view}]")
        assert fits(phone)
    phone.locator("tbody tr").nth(1).get_by_text("Accept").tap()
    assert phone.inner_text("[name=progress]") == "1 accepted, 0 rejected"


def test_print_keeps_every_column_under_its_heading(report, page):
    visit(page, report / "index.html")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    assert fits(page)
    assert page.locator("thead").evaluate("head => getComputedStyle(head).display") == "table-header-group"
    edges = "cells => cells.map(cell => Math.round(cell.getBoundingClientRect().right))"
    headings, figures = (
        page.locator(cells).evaluate_all(edges) for cells in ("th:not(.picture)", "tr.odd .figure")
    )
    assert headings == figures
    assert len(headings) == 11
