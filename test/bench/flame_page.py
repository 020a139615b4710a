#!/usr/bin/python3
"""Times how long the flame graph's page takes to show many distinct stacks. Fails past a second."""

import argparse
import random
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import measured_prof  # noqa: E402
from harness.browser import Browser  # noqa: E402
from harness.build import output_of  # noqa: E402

FUNCTIONS = 5000
RUNS = 5
# The second frame begins once the first, which has the graph, is painted.
WHEN_PAINTED = """new Promise((done) =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


def folded_stacks(count: int) -> str:
    """Walks of 10 to 40 calls in a graph where a function has four callees, one of them likely."""
    chance = random.Random(1)
    callees = [chance.sample(range(FUNCTIONS), 4) for _ in range(FUNCTIONS)]
    stacks: set[str] = set()
    while len(stacks) < count:
        calls = [0]
        for choice in chance.choices(range(4), (12, 2, 1, 1), k=chance.randint(10, 40)):
            calls.append(callees[calls[-1]][choice])
        stacks.add(";".join(f"service::function_{call}" for call in calls))
    return "".join(f"{stack} {chance.randint(1, 5)}\n" for stack in sorted(stacks))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=100_000)
    count = parser.parse_args().stacks

    with tempfile.TemporaryDirectory(prefix="prof-") as directory, ExitStack() as cleanup:
        text, page = Path(directory, "stacks"), Path(directory, "page.html")
        text.write_text(folded_stacks(count))
        output_of(measured_prof(), "flame", text, "-o", page)
        browser = Browser(cleanup)
        times = []
        for _ in range(RUNS):
            browser.open(page)
            times.append(round(browser.call("evaluate", WHEN_PAINTED)))
        print(f"{count} stacks, {page.stat().st_size / 1e6:.1f} MB, {len(browser.boxes())} boxes: "
              f"median {statistics.median(times)} ms of {times}")
    return statistics.median(times) >= 1000


if __name__ == "__main__":
    sys.exit(main())
