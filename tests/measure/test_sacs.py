"""Sacs in the shapes and places of real aneurysms, and the healthy shapes that look like them."""

import csv
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from nibabel import Nifti1Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from angiolift.measure import measure
from angiolift.phantoms import head_phantom
from angiolift.phantoms.sacs import SHAPES
from tests.measure.shapes import ball, draw, helix, line

TRUNK = (line((-25, 0, 0), (25, 0, 0)), 2)
FORK = [(line((0, -25, 0), (0, 0, 0)), 1.4), *((line((0, 0, 0), (x, 6, 0)), 1.1) for x in (-18, 18))]
# The tubes, a point in the sac, and its greatest extent.
SACS = {
    "narrower than its vessel": ([TRUNK, ball((0, 3.2, 0), 1.7)], (0, 3.2, 0), 3.4),
    "long": ([TRUNK, (line((0, 0, 0), (0, 8, 0)), np.linspace(1.3, 2.2, 161))], (0, 7, 0), 8.6),
    "lobed": ([TRUNK, ball((0, 4, 0), 3), ball((0, 8, 1), 1.8)], (0, 5, 0), 8.4),
    "giant": ([TRUNK, ball((0, 11, 0), 10.5)], (0, 11, 0), 21),
    "small, at a fork": ([*FORK, ball((0, 2.8, 0), 1.7)], (0, 3, 0), 3.4),
    "with a branch from its dome": (
        [TRUNK, ball((0, 4.5, 0), 3.5), (line((0, 5, 0), (5, 25, 0)), 0.5)],
        (0, 5, 0),
        7,
    ),
    "touching another vessel": (
        [TRUNK, ball((0, 4.5, 0), 3.5), (line((0, 8.8, -20), (0, 8.8, 20)), 1.2)],
        (0, 5, 0),
        7,
    ),
}
HEALTHY = {
    "a siphon whose limbs run together": [
        (np.vstack([line((3, -8, 0), (3, 0, 0)), helix(3, 0, 0.5), line((-3, 0, 0), (-3, -8, 0))]), 2.2),
        *(
            (
                np.vstack(
                    [
                        line(*np.multiply(pair, (x, 1, 1)))
                        for pair in pairwise([(3, -8, 0), (1.2, -11, 0), (14, -28, 0)])
                    ]
                ),
                2.2,
            )
            for x in (-1, 1)
        ),
    ],
    "two vessels side by side": [
        (
            np.vstack(
                [line(*pair) for pair in pairwise([(-25, 9 * y, 0), (-7, y, 0), (7, y, 0), (25, 9 * y, 0)])]
            ),
            1.4,
        )
        for y in (-1.1, 1.1)
    ],
    "the stub of a branch": [TRUNK, (line((0, 0, 0), (0, 5, 0)), 0.8)],
}


def bulges_in(tubes, seed=0):
    """Turned at random, since the grid must not matter. Also gives the turn."""
    turn = Rotation.random(random_state=seed)
    findings = measure(draw([(turn.apply(axis), radius) for axis, radius in tubes], margin=12)).findings
    assert "narrowing" not in [finding.kind for finding in findings]
    return [finding for finding in findings if finding.kind == "bulge"], turn


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", SACS)
def test_a_sac_is_found_once_with_its_size(name, seed):
    tubes, centre, size = SACS[name]
    (bulge,), turn = bulges_in(tubes, seed)
    assert np.linalg.norm(bulge.position_ras_mm - turn.apply(centre)) < 2
    assert bulge.size_mm == pytest.approx(size, abs=1)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_shapes_have_no_sac(name, seed):
    assert bulges_in(HEALTHY[name], seed)[0] == []


@pytest.mark.parametrize("neck", [2, 3.5])
def test_the_neck_and_the_voxels_of_a_sac(neck):
    (bulge,), turn = bulges_in([TRUNK, (line((0, 0, 0), (0, 6, 0)), neck / 2), ball((0, 6.5, 0), 3.5)])
    assert bulge.neck_mm == pytest.approx(neck, abs=0.8)
    assert len(bulge.sac_ras_mm) * 0.5**3 == pytest.approx(4 / 3 * np.pi * 3.5**3, rel=0.1)
    assert turn.inv().apply(bulge.sac_ras_mm)[:, 1].min() > 1


def test_each_shape_of_sac_in_a_head():
    phantom = head_phantom(3, spacing=0.7, shape=(150, 150, 140), stenoses=0, aneurysms=0, sacs=SHAPES)
    findings = measure(phantom.mask()).findings
    assert len(findings) == len(phantom.lesions) == len(SHAPES)
    for lesion in phantom.lesions:
        found = min(findings, key=lambda f: np.linalg.norm(f.position_ras_mm - lesion.position_ras_mm))
        assert found.size_mm == pytest.approx(lesion.diameter_mm, abs=1.5)


def test_real_aneurysms(real_data):
    with (Path(__file__).parents[2] / "scripts/benchmarks/aneurisk_sacs.csv").open() as file:
        sacs = list(csv.DictReader(file))[::4]
    hits = 0
    for sac in sacs:
        findings = measure(real_data / "aneurisk" / f"{sac['tree']}.nii.gz").findings
        centre, reach = [float(sac[axis]) for axis in "xyz"], float(sac["size_mm"]) / 2 + 1
        hits += any(
            f.kind == "bulge" and np.linalg.norm(f.position_ras_mm - centre) <= reach for f in findings
        )
    assert hits >= len(sacs) - 1


def test_a_ragged_sheet_has_few_sacs():
    rough = gaussian_filter(np.random.default_rng(0).normal(size=(120, 120, 24)), 2.5)
    sheet = rough / rough.std() > abs(np.arange(24) - 12) / 2 - 1.2
    findings = measure(Nifti1Image(sheet.astype(np.uint8), np.diag([0.5, 0.5, 0.5, 1]))).findings
    assert [finding.kind for finding in findings].count("bulge") <= 1
