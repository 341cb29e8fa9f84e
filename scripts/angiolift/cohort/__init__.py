"""Runs any per-scan job over a folder of scans: resumable, overlapped, and shared out under torchrun."""

from angiolift.cohort.find import find_cohort
from angiolift.cohort.jobs import Job
from angiolift.cohort.outcomes import Outcome, report_outcomes
from angiolift.cohort.results import Product
from angiolift.cohort.runner import Cohort

__all__ = ["Cohort", "Job", "Outcome", "Product", "find_cohort", "report_outcomes"]
