"""What `model.json` says of a model, and which scans it is therefore fit for."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from angiolift.errors import InputError
from angiolift.io import Scan
from angiolift.networks import projected_views
from angiolift.pipeline.preprocessing import Described, Preprocessing
from angiolift.pipeline.resampling import voxel_size
from angiolift.pipeline.steps import check_spacing_range

FORMAT = 2
DESCRIPTION = "model.json"

# Both are factors on a voxel's mean side. A tree's length falls about as fast as its voxels grow.
_MOST_COARSENING, _MOST_REFINING = 1.3, 2.0
_FINE_ENOUGH_MM = 0.35  # Finer voxels show hardly any more of the arteries.


def format_1_steps() -> list[Described]:
    """Format 1 named no preprocessing, and always had this."""
    levels = {"_target_": "MeasureLevelsd", "method": "tissue"}
    return [{"_target_": "Orientd"}, levels, {"_target_": "Resampled"}, {"_target_": "Normalised"}]


def steps_for(architecture: str, settings: dict[str, Any], steps: list[Described]) -> list[Described]:
    """The steps, and after them the projection, for a network that segments MIPs."""
    views = projected_views(architecture, settings)
    return steps if views is None else [*steps, {"_target_": "Projectd", "views": views}]


@dataclass(frozen=True)
class ModelInfo:
    """All that is needed, beside the weights, to segment as in training. The defaults are format 1's.

    Args:
        architecture: A name in `angiolift.networks.ARCHITECTURES`, or in `monai.networks.nets`.
        settings: The network's arguments.
        spacing_mm: The finest and the coarsest spacing trained on, for each of R, A and S.
        mra_only: Whether all that it was trained on were MR angiograms.
        modalities: Those that it was trained on, as DICOM names them. None if they were not recorded.
        preprocessing: The steps between reading a scan and the network.
        window: For a network that does not take every size, that of its sliding window.
        joins_pieces: Whether the network's logits are raised along faint vessels between its pieces.
        allows_bfloat16: Whether a CPU that has instructions for that type runs the network in it.
        classes: The meaning of each value of its masks.
    """

    architecture: str
    settings: dict[str, Any]
    spacing_mm: list[list[float]]
    mra_only: bool
    modalities: list[str] | None = None
    preprocessing: list[Described] = field(default_factory=format_1_steps)
    window: list[int] | None = None
    joins_pieces: bool = False
    allows_bfloat16: bool = False
    classes: dict[str, str] = field(default_factory=lambda: {"0": "background", "1": "vessel"})

    def __post_init__(self) -> None:
        check_spacing_range(self.spacing_mm)
        if self.window is not None and (len(self.window) != 3 or min(self.window) < 1):
            raise ValueError(f"window must be three sizes: {self.window}")

    @property
    def gives_masks(self) -> bool:
        """False for a model that segments MIPs."""
        return projected_views(self.architecture, self.settings) is None

    def build_preprocessing(self) -> Preprocessing:
        return Preprocessing(steps_for(self.architecture, self.settings, self.preprocessing), self.spacing_mm)

    def unfit_for(self, scan: Scan) -> str | None:
        """Why the model cannot be trusted with this scan, if its header shows that."""
        known = ["MR"] if self.mra_only else self.modalities
        if scan.modality and known and scan.modality not in known:
            return f"its modality is {scan.modality}, and the model was trained on {' and '.join(known)} only"
        spacing = scan.axes.spacing
        finest, coarsest = np.array(self.spacing_mm)
        if _mean_excess(finest / spacing.clip(min=_FINE_ENOUGH_MM)) > _MOST_COARSENING:
            return (
                f"its voxels are {voxel_size(spacing)}, and the model knows none finer than "
                f"{voxel_size(finest)}, so thin vessels would be lost"
            )
        if _mean_excess(spacing / coarsest) > _MOST_REFINING:
            return (
                f"its voxels are {voxel_size(spacing)}, and the model knows none coarser than "
                f"{voxel_size(coarsest)}"
            )
        return None


def parse_description(content: bytes, path: Path) -> ModelInfo:
    try:
        fields = json.loads(content)
        version = fields.pop("format")
        if version in range(1, FORMAT + 1):
            return ModelInfo(**fields)
    except ValueError, KeyError, TypeError, AttributeError:
        raise InputError(f"{path}: damaged, or not written by angiolift; copy the run again") from None
    raise InputError(
        f"{path}: has format {version}, and this release reads up to {FORMAT}; upgrade angiolift"
    )


def _mean_excess(factors: np.ndarray) -> float:
    return float(np.cbrt(factors.clip(min=1).prod()))
