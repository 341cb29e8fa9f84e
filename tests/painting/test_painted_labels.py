import io

import nibabel
import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy.ndimage import binary_dilation, gaussian_filter

from angiolift.datasets import Case, load_case, read_dataset
from angiolift.errors import InputError
from angiolift.io import VIEW_AXES, load_scan, read_scan, upright
from angiolift.painting.lifting import brightest_of
from angiolift.painting.paint import painted_pixels
from angiolift.painting.pictures import mips_of
from angiolift.phantoms import neck_phantom
from tests.cohort.scans import command, dice, phantom, read_table, run_config, write_scan, write_set
from tests.io.builders import refusal


def in_red(picture, where):
    return Image.fromarray(np.where(where[..., None], np.uint8([255, 0, 0]), picture))


def see_through(picture, where):
    return Image.fromarray(np.where(where[..., None], picture // 2 + np.uint8([0, 127, 0]), picture))


def on_a_layer(picture, where):
    return Image.fromarray(np.dstack([0 * picture, np.uint8(255) * where]))


def with_more_contrast(picture):
    """Most of it turns black."""
    return np.uint8(np.interp(picture, (np.percentile(picture, 65), 200), (0, 255)))


def as_two_classes(_, where):
    return Image.fromarray(
        np.uint8(where) * np.where(np.arange(where.shape[1]) < 20, 1, 255).astype(np.uint8)
    )


def as_jpeg(picture):
    picture.save(stream := io.BytesIO(), "JPEG")
    return Image.open(stream)


WAYS_TO_SAVE = {
    "red, with more contrast": lambda picture, where: in_red(with_more_contrast(picture), where),
    "red, with another gamma": lambda picture, where: in_red(np.uint8(255 * (picture / 255) ** 0.5), where),
    "red on black": lambda picture, where: in_red(0 * picture, where),
    "ones and 255s": as_two_classes,
    "red": in_red,
    "red, with opaque alpha": lambda *given: in_red(*given).convert("RGBA"),
    "red, in a palette": lambda *given: in_red(*given).quantize(256, Image.Quantize.MAXCOVERAGE),
    "see-through": see_through,
    "black on a layer": on_a_layer,
    "white on black": lambda _, where: Image.fromarray(np.uint8(255) * where),
    "one on zero": lambda _, where: Image.fromarray(np.uint8(where)),
    "one bit": lambda _, where: Image.fromarray(where),
    "sixteen bits": lambda _, where: Image.fromarray(np.uint16(65535) * where),
}


def paint(labels, name, label, way=in_red):
    for view, axis in VIEW_AXES.items():
        path = labels / f"{name}_{view}.png"
        way(np.asarray(Image.open(path)), np.ascontiguousarray(upright(label.any(axis)))).save(path)


def unpainted(folder, axes="RAS"):
    scan = write_scan(folder / "images" / "a.nii.gz", axes=axes)
    command("mips", folder / "images", "--output", folder / "labels")
    return Case("a", scan, folder / "labels" / "a_axial.png")


def lifted(case):
    scan, label = load_case(case)
    return np.asarray(nibabel.as_closest_canonical(nibabel.Nifti1Image(np.uint8(label), scan.affine)).dataobj)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    case = unpainted(tmp_path_factory.mktemp("painted"))
    paint(case.label.parent, "a", phantom().label)
    return lifted(case)


def test_three_views_give_back_the_label(expected):
    assert dice(expected, phantom().label) > 0.85


@pytest.mark.parametrize("brush", [0, 1])
def test_vessels_that_were_not_painted_stay_out(brush):
    neck = neck_phantom(0)
    x, y, z = (binary_dilation(neck.label.any(a)) if brush else neck.label.any(a) for a in range(3))
    found = brightest_of(x[None] & y[:, None] & z[:, :, None], neck.image, np.full(3, 1.5))
    assert dice(found, neck.label) > 0.9


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_every_way_to_save_the_paint_gives_one_label(tmp_path, expected, way):
    case = unpainted(tmp_path, axes="SLA")
    paint(tmp_path / "labels", "a", phantom().label, WAYS_TO_SAVE[way])
    (tmp_path / "labels" / "a_coronal.png").rename(tmp_path / "labels" / "a_coronal.PNG")
    assert np.array_equal(lifted(case), expected)


def test_a_soft_brush_counts_with_its_edge():
    mip, where = np.uint8(np.random.default_rng(0).integers(16, 200, (40, 40))), np.eye(40, dtype=bool)
    cover = gaussian_filter(np.float32(binary_dilation(where)), 0.7)[..., None]
    rgba = np.uint8(np.dstack([mip] * 3 + [0 * mip + 255]) * (1 - cover) + cover * [255, 0, 0, 255] + 0.5)
    assert np.array_equal(painted_pixels(rgba, mip), cover[..., 0] >= 1 / 8)


def test_colour_may_cover_most_of_a_picture():
    dense = np.random.default_rng(0).random((20, 30)) < 0.7
    grey = np.full((20, 30, 3), 90, np.uint8)
    assert np.array_equal(
        painted_pixels(np.asarray(in_red(grey, dense).convert("RGBA")), grey[..., 0]), dense
    )


def test_pictures_show_the_patients_right_on_the_left_and_the_head_on_top(tmp_path):
    volume = np.random.default_rng(0).random((20, 16, 12), np.float32)
    volume[0, 0, 0], volume[18, 1, 11] = np.nan, 50  # Right, back and top.
    nibabel.Nifti1Image(volume[::-1], np.diag([-1, 1, 1, 1])).to_filename(tmp_path / "a.nii")
    command("mips", tmp_path / "a.nii", "--output", tmp_path)
    for view, row_and_column in {"coronal": (0, 1), "sagittal": (0, 14), "axial": (14, 1)}.items():
        grey = np.asarray(Image.open(tmp_path / f"a_{view}.png"))[..., 0]
        assert np.argwhere(grey == 255).tolist() == [list(row_and_column)]


def test_paint_is_never_written_over(tmp_path):
    unpainted(tmp_path)
    paint(tmp_path / "labels", "a", phantom().label)
    before = {path: path.read_bytes() for path in (tmp_path / "labels").iterdir()}
    write_scan(tmp_path / "images" / "b.nii.gz")
    (tmp_path / "images" / "bad.nii").write_text("no scan")
    with pytest.raises(SystemExit, match=r"bad\.nii"):
        command("mips", tmp_path / "images", "--output", tmp_path / "labels")
    assert {path: path.read_bytes() for path in before} == before
    assert (tmp_path / "labels" / "b_sagittal.png").exists()


def changed(change):
    return lambda path: change(Image.open(path)).save(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "a_coronal.png: missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "not a PNG"),
        (changed(lambda picture: picture.convert("L")), "no paint that can be told"),
        (changed(lambda picture: Image.new("RGB", picture.size, "purple")), "no paint that can be told"),
        (changed(lambda picture: picture.resize((104, 72))), "has 104×72 pixels"),
        (changed(lambda picture: Image.new("L", picture.size)), "no counterpart"),
        (changed(lambda picture: picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)), "not this scan's MIP"),
    ],
)
def test_a_doubtful_picture_is_refused(tmp_path, spoil, message):
    case = unpainted(tmp_path)
    label = phantom().label.copy()
    label[:, :, 20:] = False
    paint(tmp_path / "labels", "a", label)
    spoil(tmp_path / "labels" / "a_coronal.png")
    assert message in refusal(load_case, case)


EDITS = {
    "more contrast": lambda picture: Image.fromarray(with_more_contrast(np.asarray(picture))),
    "web palette": lambda picture: picture.convert("P"),
    "16 colours": lambda picture: picture.quantize(palette=picture.quantize(16)),
    "few greys": lambda picture: ImageOps.posterize(picture, 2),
    "sepia": lambda picture: Image.fromarray(np.uint8(np.asarray(picture) * [1, 0.85, 0.7])),
    "jpeg": as_jpeg,
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("colour", [(255, 0, 0), (200, 40, 90), None])
def test_an_edited_picture_gives_its_paint_or_is_refused(edit, colour):
    for view, mip in mips_of(read_scan(nibabel.Nifti1Image(phantom().image, phantom().affine))).items():
        where, pixels = upright(phantom().label.any(VIEW_AXES[view])), np.dstack([mip] * 3)
        pixels[where] = pixels[where] if colour is None else colour
        try:
            painted = painted_pixels(np.asarray(EDITS[edit](Image.fromarray(pixels)).convert("RGBA")), mip)
        except InputError:
            continue
        assert colour and np.array_equal(painted, where)


def test_an_unpainted_picture_on_a_zero_background_is_no_mask(tmp_path):
    drawn = nibabel.Nifti1Image(phantom().label.astype(np.int16), phantom().affine)
    drawn.to_filename(tmp_path / "a.nii")
    command("mips", tmp_path / "a.nii", "--output", tmp_path)
    assert load_scan(tmp_path / "a.nii").shape == drawn.shape
    assert "no paint" in refusal(load_case, Case("a", tmp_path / "a.nii", tmp_path / "a_axial.png"))


def test_painted_and_3d_labels_train_together_and_only_3d_ones_are_scored(tmp_path):
    folder = write_set(tmp_path / "set", 2)
    label = (folder / "labels" / "s0.nii.gz").rename(tmp_path / "s0.nii.gz")
    command("mips", folder / "images", "--output", folder / "labels")
    label.rename(folder / "labels" / "s0.nii.gz")
    paint(folder / "labels", "s0", phantom().label)
    assert "several labels match" in refusal(read_dataset, folder)
    (folder / "labels" / "s0.nii.gz").unlink()
    assert [case.is_painted for case in read_dataset(folder).train] == [True, False]
    command("train", folder, "--output", tmp_path / "run", "--max_epochs", 1, "--steps_per_epoch", 2)
    assert [case.is_painted for case in read_dataset(tmp_path / "run" / "split.json").train] == [True, False]
    run_config("evaluate.yaml", dataset_dir=str(folder), output_dir=str(tmp_path / "scores"))
    assert [row["name"] for row in read_table(tmp_path / "scores" / "metrics.csv")] == ["s1"]
