"""The folder of scans and labels. MONAI Label's own checks nothing, and writes over files and links."""

import filecmp
import itertools
import os
import re
import shutil
import time
from pathlib import Path
from typing import Any

from monailabel.datastore.local import DataModel, LocalDatastore
from monailabel.interfaces.datastore import DefaultLabelTag

from angiolift.errors import InputError
from angiolift.files import atomic_path
from angiolift.io import Scan, image_suffix, read_scan, save_mask
from angiolift.io.names import is_hidden
from angiolift.label.refusals import refusals_as_http
from angiolift.label.server import SUFFIXES
from angiolift.label.submissions import as_artery_values, fits_better, is_same_scan, read_submitted, sent_as

Info = dict[str, Any]

FINAL = DefaultLabelTag.FINAL.value
_NOT_IN_NAMES = '/\\:*?"<>|' if os.name == "nt" else "/\\"
_LONGEST_NAME_BYTES = 200
_RENAME = "Rename the volume in Slicer's Data module, and press Upload Volume."


class Studies(LocalDatastore):
    """Requests are served one at a time, and each reads the folder anew: no watcher changes it under them."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder, extensions=[f"*{suffix}" for suffix in SUFFIXES])
        self._turned_away: dict[str, Scan] = {}  # The last upload whose name was taken, by that name.

    def scan(self, image_id: str) -> Path:
        self.refresh()
        if not (uri := self.get_image_uri(image_id)):
            raise InputError(f"the server has no scan named {image_id}")
        return Path(uri)

    def status(self) -> Info:
        self.refresh()
        return super().status()

    def json(self) -> Info:
        self.refresh()
        return super().json()

    def add_image(self, image_id: str, image_filename: str, image_info: Info) -> str:
        """A taken name is refused, not changed: Slicer would go on using the one that it sent."""
        with refusals_as_http():
            suffix, folder = _suffix_of(image_filename), Path(self._datastore.image_path())
            _check_name(image_id, _RENAME)
            with sent_as(image_id, image_filename):
                scan = read_scan(image_filename)
            if any(os.path.lexists(folder / f"{image_id}{each}") for each in SUFFIXES):
                if self._holds(image_id, scan):
                    return image_id
                self._turned_away = {image_id: scan}
                raise InputError(f"{image_id}: the server has another scan of this name. {_RENAME}")
            self._set_labels_aside(image_id)  # Those of a scan that had this name once.
            with atomic_path(folder / f"{image_id}{suffix}") as partial:
                shutil.copyfile(image_filename, partial)
            self.refresh()
            self._datastore.objects[image_id].image = _entry(image_id, suffix, image_info)
            self._update_datastore_file()
        return image_id

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: Info) -> str:
        """Check it, and only then put it in the place of the last one, which is kept."""
        with refusals_as_http():
            tag, suffix = getattr(label_tag, "value", label_tag), _suffix_of(label_filename)
            _check_name(tag, "Choose another tag.")
            scan = read_scan(self.scan(image_id))
            with sent_as(f"the label for {image_id}", label_filename):
                if (other := self._turned_away.get(image_id)) and fits_better(label_filename, other, scan):
                    raise InputError(f"{label_filename}: belongs to a scan whose name was taken. {_RENAME}")
                label = read_submitted(label_filename, scan)
            named = as_artery_values(label, label_info.get("label_info"))
            with atomic_path(self._labels(tag) / f"{image_id}{suffix}") as partial:
                if named is None:
                    shutil.copyfile(label_filename, partial)
                else:
                    save_mask(scan.on_grid(named), partial, scan=scan)
                self._set_aside(image_id, tag, unless_same_as=partial)
            self.refresh()
            self._datastore.objects[image_id].labels[tag] = _entry(image_id, suffix, label_info)
            self._update_datastore_file()
        return image_id

    def remove_label(self, label_id: str, label_tag: str) -> None:
        if self.get_label_uri(label_id, label_tag):
            self._set_aside(label_id, label_tag)
        self.refresh()

    def remove_image(self, image_id: str) -> None:
        """Of a link, only the link."""
        with refusals_as_http():
            self.scan(image_id)
            self._set_labels_aside(image_id)
            Path(
                self._datastore.image_path(), image_id + self._datastore.objects[image_id].image.ext
            ).unlink()
        self.refresh()

    def _list_files(self, path: str, patterns: list[str]) -> dict[str, str]:
        return {name: name for name in super()._list_files(path, patterns) if not is_hidden(name)}

    def _holds(self, image_id: str, scan: Scan) -> bool:
        try:
            return is_same_scan(read_scan(self.scan(image_id)), scan)
        except InputError:
            return False

    def _labels(self, tag: str) -> Path:
        return Path(self._datastore.label_path(tag))

    def _set_labels_aside(self, image_id: str) -> None:
        for folder in self._labels("").iterdir():
            if not re.search(r"-replaced-\d+$", folder.name):
                self._set_aside(image_id, folder.name)

    def _set_aside(self, image_id: str, tag: str, unless_same_as: Path | None = None) -> None:
        """Move a scan's label, in whatever format, to the first `TAG-replaced-N` that has none of it."""

        def files_in(tag: str) -> list[Path]:
            return list(filter(os.path.lexists, (self._labels(tag) / f"{image_id}{end}" for end in SUFFIXES)))

        for old in files_in(tag):
            if unless_same_as and old.is_file() and filecmp.cmp(old, unless_same_as, shallow=False):
                continue
            free = next(name for n in itertools.count(1) if not files_in(name := f"{tag}-replaced-{n}"))
            self._labels(free).mkdir(exist_ok=True)
            old.rename(self._labels(free) / old.name)


def _entry(image_id: str, suffix: str, info: Info) -> DataModel:
    return DataModel(ext=suffix, info={**info, "ts": int(time.time()), "name": image_id + suffix})


def _suffix_of(filename: str) -> str:
    if (suffix := image_suffix(filename)) not in SUFFIXES:
        raise InputError(f"the server keeps only {', '.join(SUFFIXES)} files; send one of those")
    return suffix


def _check_name(name: str, advice: str) -> None:
    if (
        not 0 < len(name.encode()) <= _LONGEST_NAME_BYTES
        or is_hidden(name)
        or not name.isprintable()
        or any(part in name for part in (*_NOT_IN_NAMES, *SUFFIXES))
    ):
        raise InputError(f"{name}: cannot be a file's name on the server. {advice}")
