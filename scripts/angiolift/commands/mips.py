"""Write each scan's three MIPs as pictures. Painted, they can be trained on in place of a 3D label."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.errors import InputError, refuse


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scans", type=Path, metavar="SCAN|FOLDER", help="a scan, or a set's images/")
    parser.add_argument(
        "--output", "-o", type=Path, required=True, metavar="FOLDER", help="pictures that exist are kept"
    )


def run(options: Namespace) -> None:
    from tqdm import tqdm

    from angiolift.cohort import find_cohort
    from angiolift.cohort.jobs import name_jobs
    from angiolift.datasets.pairing import pair_by_name
    from angiolift.painting.pictures import picture_paths, save_mips

    scans = find_cohort(options.scans)
    folder = options.scans if options.scans.is_dir() else options.scans.parent
    paired = pair_by_name([scan.path for scan in scans], folder, options.output, faults=[])
    labelled = {case.image for case in paired if not case.label.samefile(case.image)}
    if labelled:
        print(f"Passed over {len(labelled)} scans that have a 3D label in {options.output}.")
    jobs = [job for job in name_jobs(scans, options.scans) if job.source.path not in labelled]
    written, faults = 0, []
    for job in tqdm(jobs, unit="scan", disable=None):
        paths = picture_paths(options.output, job.name)
        if missing := {view: path for view, path in paths.items() if not path.exists()}:
            try:
                save_mips(job.source.read(), missing)
                written += len(missing)
            except InputError as error:
                faults.append(str(error))
    print(f"Wrote {written} pictures to {options.output}. Paint the vessels in a colour, in all three views.")
    refuse(faults)
