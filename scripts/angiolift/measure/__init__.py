"""Measures of a vessel mask: lumen -> skeleton -> centrelines -> calibre -> findings."""

from angiolift.measure.measures import Measures, measure, name_arteries

__all__ = ["Measures", "measure", "name_arteries"]
