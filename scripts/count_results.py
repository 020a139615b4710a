"""Prints `N passed, N failed, N skipped` for one of pytest's JUnit files."""

import sys
from collections import Counter
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


if __name__ == "__main__":
    counts = Counter(outcome(case) for case in ElementTree.parse(sys.argv[1]).iter("testcase"))
    print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))
