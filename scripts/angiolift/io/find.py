"""Find the scans, or the masks, in a folder at any depth. One bad entry never stops the search."""

import os
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from angiolift.errors import InputError
from angiolift.io.archive import open_zip, zipped_images
from angiolift.io.load import no_series_in, read_listed_scan, read_zipped
from angiolift.io.names import (
    IMAGE_SUFFIXES,
    files_under,
    image_suffix,
    is_dicomdir,
    is_folder,
    other_half,
    scan_name,
)
from angiolift.io.sniff import is_dicom_file, is_par_header
from angiolift.io.source import ScanSource

_UNREAD_IMAGES = re.compile(
    r"\.(tiff?|gipl|vti|mif|v|npy|npz|h5|hdf5|nii\.(zst|xz)|(dcm|nrrd|mha|mgh|gipl|mif)\.gz)$"
)
_UNREAD_ARCHIVES = re.compile(r"\.(tar(\.\w+)?|tgz|7z|rar|zip)$")


@dataclass(frozen=True)
class Listing:
    scans: list[ScanSource]
    passed_over: list[tuple[Path, str]]  # What is or may hold a scan but cannot be read, and why.


@dataclass
class _Contents:
    images: list[Path] = field(default_factory=list)
    zips: list[Path] = field(default_factory=list)
    dicom: list[Path] = field(default_factory=list)
    unreadable: list[tuple[Path, str]] = field(default_factory=list)
    unknown: list[tuple[Path, str]] = field(default_factory=list)


def list_scans(path: str | Path, series: int | str | None = None) -> Listing:
    """Each image file and each angiogram of each DICOM study, in order.

    Args:
        path: A folder, or one file that `read_scan` takes.
        series: What to read of each study in place of its angiograms. Image files among them ignore it.
    """
    path = Path(path)
    if not os.path.lexists(path):
        raise InputError(f"{path}: no such file or folder. Check the path.")
    if is_folder(path):
        contents = _contents(path)
    elif is_dicomdir(path):
        contents = _Contents(dicom=_contents(path.parent).dicom)
    elif image_suffix(path) == ".zip":
        contents = _Contents(zips=[path])
    elif series is not None and image_suffix(path) != ".dcm" and not is_dicom_file(path):
        raise no_series_in(path)
    else:
        return Listing([ScanSource(path, series=series)], [])

    images, studies = [ScanSource(image) for image in contents.images], []
    for archive in contents.zips:
        try:
            images += _zipped_images(archive)
            studies += _zipped_studies(archive, series)
            contents.unknown += _zipped_unknown(archive)
        except InputError as error:
            studies.append(ScanSource(archive, files=(archive,), fault=str(error)))
    if contents.dicom:
        from angiolift.io.dicom.studies import list_files

        studies += list_files(contents.dicom, series, None if is_folder(path) else path)
    if series is not None and images and not studies:
        raise no_series_in(path)
    scans = sorted(images + studies, key=lambda scan: (scan.path, scan.part))
    return Listing(scans, sorted(contents.unreadable + contents.unknown))


def find_scans(folder: str | Path) -> list[Path]:
    """One path for each image file, zip and DICOM study, and each folder that cannot be searched."""
    listing = list_scans(_existing(folder))
    closed = {path for path, _ in listing.passed_over if is_folder(path)}
    return sorted(closed | {scan.path for scan in listing.scans})


def find_masks(folder: str | Path) -> list[Path]:
    """The image files, zipped or not, and the .dcm files, each of which is taken for a DICOM SEG."""
    contents = _contents(_existing(folder))
    zipped = [path for path in contents.zips if scan_name(path) != path.stem]  # Named like a.nii.zip.
    return sorted(
        contents.images + zipped + [path for path in contents.dicom if image_suffix(path) == ".dcm"]
    )


def _existing(folder: str | Path) -> Path:
    if not is_folder(Path(folder)):
        raise InputError(f"{folder}: no such folder. Check the path.")
    return Path(folder)


def _contents(folder: Path) -> _Contents:
    found = _Contents()

    def unreadable(path: Path, error: OSError) -> None:
        found.unreadable.append((path, f"this folder cannot be read: {error.strerror}"))

    for path in files_under(folder, unreadable):
        suffix = image_suffix(path)
        if _is_image(path, suffix):
            found.images.append(path)
        elif suffix == ".zip":
            found.zips.append(path)
        elif suffix == ".dcm" or is_dicom_file(path):
            found.dicom.append(path)
        elif why := _why_unread(path.name):
            found.unknown.append((path, why))
        elif not os.access(path, os.R_OK):
            is_broken = os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114
            found.unreadable.append((path, "a link that leads nowhere" if is_broken else "it cannot be read"))
    return found


def _is_image(path: Path, suffix: str) -> bool:
    if suffix in (".img", ".img.gz", ".rec"):  # A pair goes by its header, and some DICOM is named so.
        return not other_half(path) and not is_dicom_file(path)
    if suffix == ".par":
        return is_par_header(path) or bool(other_half(path))
    return suffix in IMAGE_SUFFIXES


def _why_unread(name: str) -> str:
    if _UNREAD_IMAGES.search(name.lower()):
        return "an image in a format that is not read; convert it to NIfTI"
    return "an archive that is not read; unpack it" if _UNREAD_ARCHIVES.search(name.lower()) else ""


def _zipped_unknown(archive: Path) -> list[tuple[Path, str]]:
    with open_zip(archive) as members:
        return [(archive / member.at, why) for member in members if (why := _why_unread(member.name))]


def _zipped_images(archive: Path) -> list[ScanSource]:
    names = zipped_images(archive)
    stems = [name[: -len(image_suffix(name))] for name in names]
    parts = [re.sub(r"[^\w.-]+", "_", one) for one in (stems if len(set(stems)) == len(names) else names)]
    return [
        ScanSource(
            archive,
            part if len(names) > 1 else "",
            reader=partial(read_listed_scan, read_zipped, archive, name),
        )
        for name, part in zip(names, parts, strict=True)
    ]


def _zipped_studies(archive: Path, series: int | str | None) -> list[ScanSource]:
    from angiolift.io.dicom.studies import list_zip

    return list_zip(archive, series)
