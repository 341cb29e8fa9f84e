"""Measures of a vessel mask: lumen -> skeleton -> centrelines -> calibre -> findings."""

from angiolift.measure.measures import Measures, measure

__all__ = ["Measures", "measure"]
