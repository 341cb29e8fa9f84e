"""Seconds a scan for a clinic's export, against a folder of its angiograms alone.

    python -m scripts.benchmarks.clinic

Each study holds a TOF series and five others, which a run must tell apart by their headers.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
from pydicom.uid import generate_uid

from angiolift.phantoms import head_phantom
from scripts.benchmarks.timing import command, print_row, quietly, seconds_each
from tests.io.builders import dicom_slices, volume, write_dicom

OTHER_SERIES = {"localizer": 3, "t1_mprage": 176, "t2_flair": 160, "t2_tse": 30, "swi": 72}  # slices


def write_studies(folder: Path, count: int) -> list[Path]:
    """`clean` and `clinic` in `folder`. Returns the files of the series that are no angiograms."""
    phantom = head_phantom(0)
    voxels = (phantom.image * (4000 / phantom.image.max())).astype(np.int16)
    for patient in map(str, range(count)):
        study = {"StudyInstanceUID": generate_uid(), "PatientID": patient}
        tof = dicom_slices(voxels, phantom.affine, SeriesNumber=9, AngioFlag="Y", **study)
        for kind in ("clean", "clinic"):
            write_dicom(folder / kind / patient, tof, name="tof{:03}")
        for number, (name, slices) in enumerate(OTHER_SERIES.items(), 1):
            other = dicom_slices(
                volume((256, 256, slices)), SeriesNumber=number, SeriesDescription=name, **study
            )
            write_dicom(folder / "clinic" / patient, other, name=f"other{number}-{{:03}}")
    return sorted(folder.glob("clinic/*/other*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        others = write_studies(folder, options.studies)

        def read_headers() -> None:
            for file in others:
                pydicom.dcmread(file, stop_before_pixels=True).get("SeriesInstanceUID")

        print_row("Command", "Angiograms alone", "The other headers", "Whole studies")
        for verb in ("segment", "report"):
            clean, clinic = (
                partial(command, verb, folder / kind, "--output", folder / f"{verb}-{kind}", "--overwrite")
                for kind in ("clean", "clinic")
            )
            with quietly():
                clean()
                times = seconds_each([clean, read_headers, clinic], options.repeats)
            print_row(verb, *(f"{time / options.studies:.2f}" for time in times))


if __name__ == "__main__":
    main()
