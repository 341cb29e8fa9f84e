"""Runs any per-scan job over a folder of scans: resumable, overlapped, and shared out under torchrun."""

from angiolift.cohort.jobs import Job, find_cohort
from angiolift.cohort.runner import Cohort, Outcome, report_outcomes

__all__ = ["Cohort", "Job", "Outcome", "find_cohort", "report_outcomes"]
