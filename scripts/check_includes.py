"""Checks that the includes of the given C files point one way. Run it from the project's root."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A part is a directory of lib/, or a file at the root. It may include the parts listed for it,
# and whatever they may include.
USES: dict[str, list[str]] = {
    "base": [],
    "model": ["base"],
    "store": ["model"],
    "demangle": ["base"],
    "dwarf": ["elf_mini"],
    "view": ["model", "demangle"],
    "export": ["view", "store"],
    "tui": ["view"],
    "event": ["base"],
    "elf_mini": ["base"],
    "elf_section": ["elf_mini"],
    "ns": ["base"],
    "unwind": ["dwarf", "model"],
    "bts": ["event"],
    "probe": ["symbol", "demangle"],
    "source": ["store", "probe", "bts", "event", "elf_mini", "ns", "unwind"],
    "symbol": ["model", "event", "elf_mini", "ns", "unwind"],
    "runtime": ["source"],
    "track": ["runtime", "source", "symbol", "store"],
    "cmd": ["track", "tui", "export"],
    "prof": ["cmd"],
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def part_of(path: Path) -> str:
    return path.parts[1] if path.parts[0] == "lib" else Path(path.parts[0]).stem


def reachable_from(part: str) -> set[str]:
    return {part}.union(*(reachable_from(used) for used in USES[part]))


def find_header(name: str, source: Path) -> Path | None:
    """Searches as the compiler does. None is a header of the system."""
    for directory in (source.parent, Path("."), Path("lib")):
        if (directory / name).is_file():
            return Path(os.path.relpath(directory / name))
    return None


def faults_of(source: Path) -> Iterator[str]:
    part = part_of(source)
    if part not in USES:
        yield f"{source}: {part} is no known part; add it to USES in {sys.argv[0]}"
        return
    allowed = reachable_from(part)
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        include = INCLUDE.match(line)
        header = find_header(include[1], source) if include else None
        if header and part_of(header) not in allowed:
            yield f"{source}:{number}: {part} must not include {header}"


def main() -> int:
    faults = [fault for name in sys.argv[1:] for fault in faults_of(Path(name))]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
