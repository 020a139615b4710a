#!/usr/bin/python3
"""Records a stripped copy of node, then names it from the original. Prints what the naming adds to
the report's CPU time, and the report's peak memory."""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import measured_prof  # noqa: E402
from harness.build import output_of  # noqa: E402

RUNS = 9
SCRIPT = """
for (const name of require('module').builtinModules) require(name);
for (let i = 0; i < 300; i++) {
    const f = new Function('a', `return a.map(x => /a+${i}/.test(x) + JSON.stringify({x}))`);
    for (let j = 0; j < 3000; j++) f([j, `${j}`]);
    new Intl.DateTimeFormat('de').format(i) + 'a'.localeCompare('b');
    require('zlib').gzipSync(require('crypto').randomBytes(999));
}"""


def cost(usage: Path, *command: object) -> tuple[float, int]:
    """The median of CPU seconds, and the peak in KiB."""
    seconds = []
    for _ in range(RUNS):
        output_of("/usr/bin/time", "-o", usage, "-f", "%U %S %M", *command)
        user, system, peak = usage.read_text().split()
        seconds.append(float(user) + float(system))
    return statistics.median(seconds), int(peak)


def main() -> None:
    prof = measured_prof()
    node = Path(shutil.which("node") or "node").resolve()
    with tempfile.TemporaryDirectory(prefix="prof-") as name:
        directory = Path(name)
        (directory / "debug").mkdir()
        (directory / "debug/node").symlink_to(node)
        output_of("strip", "-o", directory / "node", node)
        output_of(prof, "-F", 10000, "-o", directory / "out",
                  directory / "node", "--no-warnings", "-e", SCRIPT)
        report = (prof, "report", directory / "out", "--children", "--json", "--sort", "dso,sym",
                  "--no-demangle")
        naming = (*report, "--debug-dir", directory / "debug")
        before, after = ({row["sym"] for row in json.loads(output_of(*command))["rows"]}
                         for command in (report, naming))
        plain_seconds, _ = cost(directory / "usage", *report)
        seconds, peak = cost(directory / "usage", *naming)
    print(f"{len(after - before)} functions named in {node.stat().st_size / 1e6:.0f} MB: "
          f"{1000 * (seconds - plain_seconds):.0f} ms more, {peak / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
