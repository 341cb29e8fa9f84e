import numpy as np

from angiolift.report.index import Entry, save_index
from angiolift.report.peer_note import without_peer_note
from angiolift.report.peers import judge
from tests.report.scenes import row_of


def reasons(rows):
    return [standing.reasons for standing in judge(rows)]


def test_a_scan_is_judged_against_its_own_site_only():
    fine = [row_of(volume, 0.5) for volume in (900, 1000, 1100, 950, 1200, 5000)]
    coarse = [row_of(volume, 1.5) for volume in (5000, 5200, 4800, 5500, 4000)]
    others = [row_of(100, 0.8), row_of(100, model="another"), row_of(100, field_of_view_z_mm=40), {}]
    found = reasons(fine + coarse + others)
    assert found.pop(5) == ["high volume: 5,000 mm³, against a median of 1,050 mm³ in 6 like scans"]
    assert not any(found)


def test_a_sound_mixed_cohort_has_few_flags():
    rng = np.random.default_rng(0)
    rows = [
        row_of(
            volume * rng.lognormal(0, 0.2),
            spacing * rng.uniform(0.97, 1.03),
            piece_count=rng.poisson(volume / 100),
        )
        for volume, spacing, count in ((8000, 0.4, 300), (12000, 0.6, 6), (25000, 1.5, 100))
        for _ in range(count)
    ]
    assert sum(map(bool, reasons(rows))) <= 2
    assert [standing.group for standing in judge(rows)] == [0] * 300 + [2] * 6 + [1] * 100


def test_a_few_scans_are_no_cohort_and_an_empty_mask_is_farthest():
    assert not any(reasons([row_of(volume) for volume in (1000, 1000, 1000, 1)]))
    *_, small, empty = judge([row_of(volume) for volume in (1000, 1000, 1000, 200, 0)])
    assert 0 < small.distance < empty.distance


def test_a_main_artery_that_only_one_scan_lacks_is_flagged():
    def having(state):
        return row_of(arteries=[{"artery": name, "state": state} for name in ("L-MCA", "L-Pcom")])

    rows = [having("not seen"), having("outside the scan"), *[having("seen")] * 8, row_of()]
    assert reasons(rows) == [["L-MCA not seen, though it is in 8 of 10 like scans"]] + [[]] * 10


def test_a_page_follows_its_growing_cohort_and_is_otherwise_left_as_it_was(report, tmp_path):
    first = without_peer_note((report / "pages" / "sub-1.html").read_bytes())
    page, old = tmp_path / "page.html", tmp_path / "old.html"
    page.write_bytes(first)
    old.write_text("<p>A page of the first release</p>")

    def rewrite(*volumes):
        peers = [Entry("peer", row_of(volume), tmp_path / "none", page) for volume in volumes]
        save_index(
            tmp_path / "index.html", [*(Entry("", row_of(100), path, page) for path in (page, old)), *peers]
        )
        assert without_peer_note(page.read_bytes()) == first
        assert old.read_text() == "<p>A page of the first release</p>"
        return page.read_text(encoding="utf-8")

    assert "median of 1,000 mm³ in 5 like" in rewrite(*[1000] * 3)
    assert "median of 2,000 mm³ in 9 like" in rewrite(*[2000] * 7)
    rewrite(*[110] * 7)
    assert page.read_bytes() == first
