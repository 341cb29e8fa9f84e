"""The bundle as files that need nothing installed: for a zip, or for MONAI Label's copy."""

import json
import zipfile
from pathlib import Path

import yaml

from angiolift import __version__
from angiolift.files import BUNDLE_ROOT, atomic_path
from angiolift.pipeline.description import DESCRIPTION
from angiolift.pipeline.model import LICENCE, SHIPPED, WEIGHTS, load_volumetric_model, model_folder

NAME = "angiolift"
_PACKAGE = Path(__file__).resolve().parents[1]

_README = """# angiolift {version}

Vessel segmentation in 3D MR angiography. For research; not a medical device.

This copy holds the model `{model.name}`: architecture `{model.info.architecture}`, SHA-256 `{model.digest}`.
The code is under the Apache License 2.0 (LICENSE), and these weights are under {terms}.
It needs MONAI and the packages that `configs/metadata.json` lists.

    python -m monai.bundle run inference --config_file angiolift/configs/inference.yaml \\
        --dataset_dir SCANS --output_dir MASKS
    python -m monai.bundle run training --config_file angiolift/configs/train.yaml \\
        --dataset_dir LABELLED --output_dir RUN --init_from angiolift/models

Before `monai.bundle.load`, put `angiolift/scripts` on `sys.path`. Call the network in eval mode, through
`angiolift.pipeline.inferer.ScanInferer`.
"""


def bundle_files(run: str | Path | None = None) -> dict[str, bytes]:
    """Each file's content, by its path in the bundle. Of a run, only the model goes in: no scan is named."""
    model = load_volumetric_model(run)
    files = _files_below(SHIPPED, "models")  # With the model that names arteries.
    files |= {f"models/{name}": (model_folder(run) / name).read_bytes() for name in (WEIGHTS, DESCRIPTION)}
    files.pop(f"models/{LICENCE}", None)
    if model.licence:
        files[f"models/{LICENCE}"] = model.licence
    files |= _files_below(BUNDLE_ROOT / "configs", "configs") | _files_below(_PACKAGE, f"scripts/{NAME}")
    files["LICENSE"] = (BUNDLE_ROOT / "LICENSE").read_bytes()
    terms = f"models/{LICENCE}" if model.licence else "the same terms"
    files["docs/README.md"] = _README.format(version=__version__, model=model, terms=terms).encode()
    # `monai.bundle.load` reads JSON only, and under these names.
    train, infer = (yaml.safe_load(files[f"configs/{name}.yaml"]) for name in ("train", "inference"))
    # It and MONAI Label fill the default network with the bundle's weights, and skip any that misfit.
    for name, config in (("train", train | {"init_from": "shipped"}), ("infer", infer)):
        files[f"configs/{name}.json"] = json.dumps(config, indent=2).encode()
    return files


def pack(output: Path, run: str | Path | None = None) -> None:
    """Write a zip with one top folder, as `monai.bundle.download` wants it."""
    files = bundle_files(run)
    with atomic_path(output) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(f"{NAME}/{name}")  # With no date, so that one model gives one checksum.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def _files_below(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        f"{prefix}/{path.as_posix()}": (folder / path).read_bytes()
        for path in paths
        if not any(part in ("__pycache__", "bundle_data") or part.startswith(".") for part in path.parts)
    }
