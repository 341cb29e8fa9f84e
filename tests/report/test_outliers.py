from angiolift.report.outliers import find_outliers


def test_flags_only_the_scan_that_is_far_from_the_rest():
    rows = [{"volume_mm3": volume, "spacing_x_mm": 0.5} for volume in (900, 1000, 1100, 950, 1200, 100)]
    rows[0]["spacing_x_mm"], rows[1]["spacing_x_mm"] = 1.5, 0.5001
    assert find_outliers([*rows, {}]) == [["high spacing"], [], [], [], [], ["low volume"], []]


def test_a_few_scans_are_no_cohort():
    assert find_outliers([{"volume_mm3": volume} for volume in (1000, 1000, 1000, 1)]) == [[]] * 4
