"""Prints `N passed, N failed, N skipped` over pytest's JUnit files. A missing file fails."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


if __name__ == "__main__":
    counts: Counter[str] = Counter()
    for path in map(Path, sys.argv[1:]):
        counts.update(map(outcome, ElementTree.parse(path).iter("testcase")) if path.exists()
                      else ["failed"])
    print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))
