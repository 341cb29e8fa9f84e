"""A scan's page in a real browser."""

import shutil

import numpy as np
import pytest

from angiolift.artery_values import ARTERIES, VALUE_OF
from tests.report.browsing import (
    A4_WIDTH,
    HOSTILE,
    centre_of,
    drag,
    fits,
    marks_of,
    middle_of,
    overlay_in,
    pixels_of,
    sheets,
    visit,
)
from tests.report.scenes import assert_towards_corner


def open_page(page, report, name):
    visit(page, report / "pages" / f"{name}.html")
    return page.locator("#turning .stage")


def hue_of(stage, artery):
    """Where the picture has an artery's colour, at a brightness that is not faded."""
    pixels, colour = pixels_of(stage), np.array(ARTERIES[VALUE_OF[artery]].colour)
    light = pixels.sum(axis=0) / colour.sum()
    return (light > 0.45) & (abs(pixels - light * colour[:, None, None]).max(axis=0) < 12)


def test_a_page_sent_alone_works_and_links_to_no_index(report, page, tmp_path):
    shutil.copy(report / "pages" / f"{HOSTILE}.html", tmp_path / "alone.html")
    visit(page, tmp_path / "alone.html")
    assert (page.inner_text("h1"), page.title()) == (HOSTILE, f"{HOSTILE} · angiolift")
    assert page.locator("a[href]:not([href^='#'])").count() == 0
    text = page.inner_text("body")
    assert "% of the length is too thin to judge" in text
    assert "No finding does not mean normal" in text
    stages = page.locator("#turning .stage, #finding-1 .stage").all()
    assert ["".join(marks_of(stage)) for stage in stages] == ["RLSI", "RLAP", "RLSI", "APSI"]
    assert all(overlay_in(stage).any() for stage in stages)


def test_marks_are_right_all_the_way_round(report, page):
    stage = open_page(page, report, "sub-1")
    lefts = []
    for _ in range(4):
        left = marks_of(stage)[0]
        nearer, farther = {
            "R": ("R-MCA", "L-MCA"),
            "A": ("L-ACA", "L-PCA"),
            "L": ("L-MCA", "R-MCA"),
            "P": ("R-PCA", "R-ACA"),
        }[left]
        assert centre_of(hue_of(stage, nearer))[0] < centre_of(hue_of(stage, farther))[0]
        assert centre_of(hue_of(stage, "BA"))[1] > centre_of(hue_of(stage, nearer))[1]
        lefts.append(left)
        drag(page, stage, -180)  # a quarter turn, which brings the patient's left to the front
    assert lefts == ["R", "A", "L", "P"]
    drag(page, stage, 0, -180)
    assert marks_of(stage) == list("RLAP")
    (right, front), (left, back) = (centre_of(hue_of(stage, name)) for name in ("R-ACA", "L-PCA"))
    assert right < left
    assert front < back


def test_the_overlay_turns_off_and_the_view_turns_by_itself(report, page):
    stage = open_page(page, report, "one-sided")
    ball = centre_of(overlay_in(stage))
    assert ball[0] < 0.5  # on the patient's right
    page.uncheck("#turning [name=overlay]")
    assert not overlay_in(stage).any()
    assert centre_of(pixels_of(stage).min(axis=0) > 220) == pytest.approx(ball, abs=0.02)
    page.click("text=Rotate")
    page.wait_for_function("document.querySelector('[name=angle]').valueAsNumber > 5")


def test_an_empty_mask_says_so_and_shows_what_it_missed(report, page):
    stage = open_page(page, report, "empty")
    assert "The mask is empty" in page.inner_text(".warning")
    assert_towards_corner(marks_of(stage), *centre_of(pixels_of(stage).min(axis=0) > 220))


def test_every_marker_opens_its_own_finding_and_a_drag_from_one_only_turns(report, page):
    stage = open_page(page, report, "crowded")
    drag(page, stage.locator(".rank").first, -60)
    assert page.input_value("[name=angle]") == "30"
    assert page.evaluate("location.hash") == ""
    canvas, ring = stage.locator("canvas").bounding_box(), stage.locator(".spot").first.bounding_box()
    artery = hue_of(stage, "L-MCA")
    row, column = ((ring[a] - canvas[a]) / canvas[b] for a, b in (("y", "height"), ("x", "width")))
    assert artery[int(row * artery.shape[0]), int(column * artery.shape[1])]
    for number, marker in enumerate(stage.locator(".rank").all(), 1):
        page.mouse.click(*middle_of(marker))
        page.wait_for_selector(f"#finding-{number}:target")
        page.click(f"#finding-{number} >> text=Overview")
    page.click("#finding-1 >> text=Next")
    page.wait_for_selector("#finding-2:target")
    assert "L-MCA: narrowing of 67%" in page.inner_text(":target h3")
    assert "File coordinates -26.0, 8.0, 3.0 mm" in page.inner_text(":target")


def test_slices_step_zoom_and_window(report, page):
    open_page(page, report, HOSTILE)
    card = page.locator("#finding-1")
    axial, coronal, sagittal = card.locator(".stage").all()
    card.locator("[name=overlay]").uncheck()
    assert not overlay_in(axial).any()

    def lumen():
        return pixels_of(axial).min(axis=0)[:400] > 150  # above the scale

    # The tube rises to the patient's right and front, so in higher slices it is up and to the left.
    first, at_finding = axial.inner_text(), lumen()
    assert at_finding[240, 240]
    axial.locator("canvas").focus()
    for _ in range(8):
        page.keyboard.press("ArrowUp")
    assert axial.inner_text() != first
    assert np.less(centre_of(lumen()), np.subtract(centre_of(at_finding), 0.05)).all()
    card.get_by_text("Reset").click()
    card.locator("[name=overlay]").uncheck()
    card.locator("[name=zoom]").fill("2")
    assert lumen().sum() == pytest.approx(4 * at_finding.sum(), rel=0.2)
    card.locator("[name=level]").fill("0")
    assert np.median(pixels_of(axial)) > 100

    before = coronal.inner_text(), sagittal.inner_text()
    axial.locator("canvas").click(position={"x": 60, "y": 60})
    slices = [
        int(text.split("/")[0].split()[-1]) for text in (*before, coronal.inner_text(), sagittal.inner_text())
    ]
    assert slices[2] > slices[0]
    assert slices[3] > slices[1]
    card.locator("[name=mip]").check()
    assert "Axial MIP" in axial.inner_text()


def test_picking_an_artery_shows_it_and_its_diameter(report, page):
    stage = open_page(page, report, "sub-1")
    assert hue_of(stage, "R-MCA").any()
    page.click(".arteries >> text=L-MCA")
    assert hue_of(stage, "L-MCA").any()
    assert not hue_of(stage, "R-MCA").any()
    assert "Left middle cerebral artery" in page.inner_text(".course:visible")
    page.hover(".course:visible svg")
    assert float(page.inner_text(".course:visible output").split()[0]) == pytest.approx(3, abs=0.3)
    assert middle_of(stage.locator(".probe"))[0] > middle_of(stage)[0]
    page.click(".legend >> text=L-MCA")
    assert page.locator(".course:visible").count() == 0

    x, y = centre_of(hue_of(stage, "BA"))
    box = stage.locator("canvas").bounding_box()
    page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    assert "Basilar artery" in page.inner_text(".course:visible")


def test_the_diagram_shows_this_circle_and_leads_to_its_slices(report, page):
    open_page(page, report, "sub-1")
    right, left = (page.locator(f"[data-segment={side}-Pcom]") for side in "RL")
    assert (right.locator(".unseen").count(), left.locator(".unseen").count()) == (1, 0)
    assert middle_of(right)[0] < middle_of(left)[0]
    assert "not seen" in page.inner_text(".arteries tr:has-text('R-Pcom')")
    left.locator("text").click()
    page.wait_for_selector("#circle:target")
    coronal = page.locator("#circle [data-plane=Coronal]")
    assert centre_of(hue_of(coronal, "L-Pcom")) == pytest.approx((0.5, 0.5), abs=0.05)


def test_a_page_says_why_it_is_unlike_its_peers(report, page):
    open_page(page, report, "sub-3")
    assert "low volume: 200 mm³, against a median of 1,000 mm³ in 5 like scans" in page.inner_text(".unlike")


def test_on_a_phone_slices_are_wide_and_only_one_finger_turns(report, phone):
    stage = open_page(phone, report, "crowded")
    assert fits(phone)
    assert phone.locator("#finding-1 canvas").first.bounding_box()["width"] > 330
    x, y = middle_of(stage)
    session = phone.context.new_cdp_session(phone)

    def touch(*moments):
        for number, fingers in enumerate(moments):
            points = [{"x": x + shift, "y": y + 60, "id": finger} for finger, shift in enumerate(fingers)]
            kind = "touchMove" if number else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    touch([0], [-30], [-60])
    phone.wait_for_function("document.querySelector('[name=angle]').value == 30")
    touch([-20, 20], [-50, 50], [-90, 90])
    phone.wait_for_function("visualViewport.scale > 1")
    assert phone.input_value("[name=angle]") == "30"


def test_five_findings_print_on_three_sheets(report, page):
    open_page(page, report, "crowded")
    assert sheets(page) <= 3
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    assert fits(page)
    assert page.locator("input:visible").count() == 0
