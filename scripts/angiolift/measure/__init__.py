"""Measures of a vessel mask: lumen -> skeleton -> centrelines -> calibre -> names -> findings."""

from angiolift.measure.measures import Measures, measure
from angiolift.measure.naming import name_arteries

__all__ = ["Measures", "measure", "name_arteries"]
