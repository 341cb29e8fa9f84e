"""Where each scan's masks go in an output folder: as the input lies, or as a BIDS derivative."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nibabel import Nifti1Image

from angiolift.cohort import bids
from angiolift.cohort.jobs import Job, probabilities_path
from angiolift.cohort.records import RECORDS_FOLDER
from angiolift.errors import InputError
from angiolift.files import absolute
from angiolift.io import MASK_SUFFIXES, Scan, ScanSource, save_colour_table, save_mask

if TYPE_CHECKING:
    from angiolift.pipeline.segmenter import Segmentation, Segmenter


@dataclass(frozen=True)
class MaskFiles:
    """What is written for each scan."""

    format: str = "nii.gz"
    arteries: bool = False
    probabilities: bool = False

    def __post_init__(self) -> None:
        if f".{self.format}" not in MASK_SUFFIXES:
            formats = ", ".join(suffix[1:] for suffix in MASK_SUFFIXES)
            raise InputError(f"the format must be one of {formats}, not {self.format}")


@dataclass(frozen=True)
class Layout:
    """NAME.nii.gz in `folder`, with NAME_probabilities.nii.gz. Names mirror the scans' paths below `root`."""

    folder: Path
    root: Path
    files: MaskFiles

    def paths(self, name: str) -> list[Path]:
        """The mask comes first."""
        mask = self.folder / f"{name}.{self.files.format}"
        return [mask, probabilities_path(mask)] if self.files.probabilities else [mask]

    def save(self, job: Job, scan: Scan, result: Segmentation, segmenter: Segmenter) -> None:
        """Replaces what is there: the cohort has already refused to replace anything that it should not."""
        save_segmentation(result, self.paths(job.name), scan, arteries=self.files.arteries, overwrite=True)

    def describe(self, others: Sequence[str]) -> None:
        """Call before the first scan. `others` are the run's tables and folders, beside the masks."""
        if self.files.arteries:
            add_colour_table(self.folder, f".{self.files.format}")


class BidsLayout(Layout):
    def paths(self, name: str) -> list[Path]:
        endings = {"mask": [], "dseg": ["tsv"], "probseg": []}
        return [
            self._path(name, suffix, ending)
            for suffix in self._suffixes()
            for ending in (self.files.format, "json", *endings[suffix])
        ]

    def save(self, job: Job, scan: Scan, result: Segmentation, segmenter: Segmenter) -> None:
        source = absolute(job.source.path).relative_to(self.root)
        model = {"Model": segmenter.model.name, "ModelSHA256": segmenter.model.digest}
        made_by = model | {"Threshold": segmenter.threshold, "Warnings": result.warnings}
        images = {"mask": result.mask, "probseg": result.probabilities}
        for suffix in self._suffixes():
            image = _named(result.mask) if suffix == "dseg" else images[suffix]
            assert image is not None
            save_mask(image, self._path(job.name, suffix, self.files.format), scan=scan, overwrite=True)
            bids.write_sidecar(self._path(job.name, suffix, "json"), source, made_by)
        if self.files.arteries:
            bids.write_artery_table(self._path(job.name, "dseg", "tsv"))

    def describe(self, others: Sequence[str]) -> None:
        bids.describe_derivative(self.folder, self.root, others)

    def _suffixes(self) -> list[str]:
        wanted = {"mask": True, "dseg": self.files.arteries, "probseg": self.files.probabilities}
        return [suffix for suffix in wanted if wanted[suffix]]

    def _path(self, name: str, suffix: str, ending: str) -> Path:
        return self.folder / f"{bids.derived_name(name, suffix)}.{ending}"


def choose_layout(
    source: Path, scans: Sequence[ScanSource], output: Path, files: MaskFiles, below: str = ""
) -> Layout:
    """A derivative for a BIDS root, and for more of its scans. Otherwise the masks go in `output / below`."""
    root, is_ours = bids.root_of(source), bids.is_our_derivative(output)
    # A folder that was begun with plain names goes on with them.
    is_new = not any((output / RECORDS_FOLDER).rglob("*.json"))
    are_angiograms = all(scan.fault or bids.is_angiogram(scan.path) for scan in scans)
    if not (root and are_angiograms and (is_ours or (is_new and root == absolute(source)))):
        if is_ours:
            raise InputError(f"{output}: is a BIDS derivative, and takes only a data set's *_angio images")
        return Layout(output / below, source, files)
    if not is_ours and (output / bids.DESCRIPTION).exists():
        raise InputError(
            f"{output}: is another BIDS data set; give a new folder, such as derivatives/angiolift"
        )
    if not files.format.startswith("nii"):
        raise InputError(f"{output}: a BIDS derivative holds NIfTI only; leave out --format {files.format}")
    return BidsLayout(output, root, files)


def save_segmentation(
    result: Segmentation, paths: Sequence[Path], scan: Scan, *, arteries: bool, overwrite: bool
) -> None:
    """`paths` are the mask's and, if they are wanted, the probabilities'."""
    mask = _named(result.mask) if arteries else result.mask
    for image, path in zip((mask, result.probabilities), paths, strict=False):
        assert image is not None
        save_mask(image, path, scan=scan, overwrite=overwrite)


def add_colour_table(folder: Path, suffix: str) -> Path | None:
    """For masks whose format holds no names and colours. One that is there may be the user's own."""
    if suffix in (".nrrd", ".dcm"):
        return None
    if not (path := folder / "arteries.ctbl").exists():
        save_colour_table(path)
    return path


def _named(mask: Nifti1Image) -> Nifti1Image:
    from angiolift.measure import name_arteries  # With SciPy, which plain masks do not wait for.

    return name_arteries(mask)
