"""Synthetic angiograms with exact labels: the shipped model's only training data."""

from angiolift.phantoms.head import head_phantom
from angiolift.phantoms.neck import neck_phantom
from angiolift.phantoms.phantom import Lesion, Phantom

__all__ = ["Lesion", "Phantom", "head_phantom", "neck_phantom"]
