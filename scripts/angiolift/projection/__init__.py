"""Parallel projection about the head-to-foot axis, and its transpose."""

from angiolift.projection.geometry import Geometry, even_angles
from angiolift.projection.projector import Projector, projector_for

__all__ = ["Geometry", "Projector", "even_angles", "projector_for"]
