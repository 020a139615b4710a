"""Compares a report's cores with what the workload `bursts` says it used."""

import re
from typing import Any

from harness.prof import Report

TOLERANCE = 0.05


def used_by(output: str) -> float:
    """Seconds of CPU time, by getrusage."""
    found = re.search(r"^used ([\d.]+)$", output, re.M)
    assert found, output
    return float(found[1])


def seconds_of(report: Report, figures: dict[str, Any]) -> float:
    """The CPU time behind the cores of a container or of the recording. It must be no estimate."""
    assert figures["cores"] and not figures["cores_estimated"], (figures, report.notes)
    return float(figures["cores"] * report.recording["seconds"])
