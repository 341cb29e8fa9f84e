"""Find the scans, or the masks, in a folder at any depth."""

from pathlib import Path

from angiolift.errors import InputError
from angiolift.io.names import ITK_SUFFIXES, NIFTI_SUFFIXES, files_under, image_suffix, scan_name
from angiolift.io.sniff import is_dicom_file


def find_scans(folder: str | Path) -> list[Path]:
    """One path that `load_scan` takes for each image file, zip of DICOM and DICOM study, in order."""
    images, others = _split_files(Path(folder))
    dicom = [path for path in others if image_suffix(path) == ".zip" or is_dicom_file(path)]
    if dicom:
        from angiolift.io.dicom.studies import find_studies

        images += find_studies(dicom)
    return sorted(images)


def find_masks(folder: str | Path) -> list[Path]:
    """The image files and the .dcm files, each of which is taken for a DICOM SEG."""
    images, others = _split_files(Path(folder))
    return sorted(images + [path for path in others if image_suffix(path) == ".dcm"])


def _split_files(folder: Path) -> tuple[list[Path], list[Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Check the path.")
    files = list(files_under(folder))
    pairs = {path.with_name(scan_name(path)) for path in files if image_suffix(path).startswith(".hdr")}
    images: list[Path] = []
    others: list[Path] = []
    for path in files:
        is_image = image_suffix(path) in NIFTI_SUFFIXES + ITK_SUFFIXES
        if image_suffix(path).startswith(".img"):  # A pair goes by its .hdr, and some DICOM is named so.
            is_image = path.with_name(scan_name(path)) not in pairs and not is_dicom_file(path)
        (images if is_image else others).append(path)
    return images, others
