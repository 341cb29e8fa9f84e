"""Zips, which hold DICOM or image files."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.names import IMAGE_SUFFIXES, image_suffix, is_hidden


@contextmanager
def open_zip(path: Path) -> Iterator[list[zipfile.Path]]:
    """Its visible files, in order of name."""
    with checks.decoding(path, "a zip"):
        archive = zipfile.ZipFile(path)
    with archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{path}: the zip needs a password. Unpack it, and give the folder.")
        names = sorted(member.filename for member in archive.infolist() if not member.is_dir())
        root = zipfile.Path(archive)
        yield [root / name for name in names if not any(is_hidden(p) for p in name.split("/") if p != ".")]


def zipped_images(path: Path) -> list[str]:
    """The names of the image files in a zip. A pair goes by its header."""
    with open_zip(path) as members:
        return [member.at for member in members if image_suffix(member.name) in IMAGE_SUFFIXES]


@contextmanager
def unpacked(path: Path, name: str) -> Iterator[Path]:
    """One image of a zip, with any data file of the same stem, in a folder that is then removed."""
    with open_zip(path) as members, tempfile.TemporaryDirectory() as folder:
        image = next(member for member in members if member.at == name)
        stem = name[: -len(image_suffix(name))]
        wanted = [member for member in members if member.at.startswith(f"{stem}.")]
        _check_size(wanted, path, folder)
        with checks.decoding(path, "a zip"):
            for member in wanted:
                with member.open("rb") as packed, Path(folder, member.name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
        try:
            yield Path(folder, image.name)
        except InputError as error:
            raise InputError(str(error).replace(folder, str(Path(path, name).parent))) from None


def _check_size(members: Sequence[zipfile.Path], path: Path, folder: str) -> None:
    size = sum(member.root.getinfo(member.at).file_size for member in members)
    checks.check_memory(size + size // 2, path)
    if size > shutil.disk_usage(folder).free:
        raise InputError(f"{path}: no room in {Path(folder).parent} to unpack it. Unpack it elsewhere.")
