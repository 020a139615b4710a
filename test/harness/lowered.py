"""A prof with lower limits, for those that no test could reach quickly."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from harness.build import ROOT, make, output_of


def build_lowered(directory: Path, limits: Mapping[str, Mapping[str, int]]) -> Path:
    """`limits` has new values for each file. With a header, list the files that use its limits."""
    make("prof")
    for path, values in limits.items():
        text = (ROOT / path).read_text()
        for name, value in values.items():
            text, count = re.subn(rf"^(#define {name}) .*", rf"\1 {value}", text, flags=re.M)
            assert count == 1, f"{path} does not define {name}"
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)

    sources = [path.relative_to(ROOT) for pattern in ("*.c", "cmd/*.c", "lib/**/*.c")
               for path in ROOT.glob(pattern)]
    parts = [directory / path if str(path) in limits
             else ROOT / "build/musl" / path.with_suffix(".o") for path in sources]
    includes = [directory, directory / "lib", ROOT, ROOT / "lib", ROOT / "build/include"]
    output_of("musl-gcc", "-D_GNU_SOURCE", "-static", "-no-pie", "-o", directory / "prof",
              *(f"-I{path}" for path in includes), *parts,
              f"/usr/lib/{os.uname().machine}-linux-gnu/libz.a")
    return directory / "prof"
