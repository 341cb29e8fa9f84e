"""Parallel projection about the head-to-foot axis, and its transpose."""

from angiolift.projection.geometry import Geometry
from angiolift.projection.projector import Projector, projector_for

__all__ = ["Geometry", "Projector", "projector_for"]
