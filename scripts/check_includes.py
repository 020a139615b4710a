"""Checks the layout of the given C files: includes point one way, between folders and within them,
no two files share a name, and no folder is too large. Run it from the project's root."""

import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A part is a folder of lib/ without its subfolders, cmd/, or a file at the root. It may include
# the parts listed for it, and whatever they may include.
USES: dict[str, list[str]] = {
    "base": [],
    "codec": ["base"],
    "model": ["base"],
    "store": ["model"],
    "foreign": ["codec", "store"],
    "demangle": ["base"],
    "elf_mini": ["base"],
    "elf": ["codec", "elf_mini"],
    "ns": ["base"],
    "isa": ["model"],
    "dwarf": ["elf_mini"],
    "unwind": ["dwarf", "isa"],
    "lang/go": ["unwind"],
    "net": ["base"],
    "symbol": ["codec", "elf", "net", "ns"],
    "lang/chain": ["symbol", "unwind"],
    "lang/vm": ["lang/chain"],
    "lang/hotspot": ["lang/vm"],
    "lang/v8": ["lang/vm"],
    "lang/php": ["lang/chain"],
    "lang/python": ["lang/chain"],
    "lang/ruby": ["lang/chain"],
    "bpf": ["base"],
    "source": ["model"],
    "system": ["source", "ns"],
    "bts": ["system"],
    "machine": ["system"],
    "kernel": ["bpf", "machine", "symbol", "system", "unwind"],
    "image": ["lang/go", "lang/hotspot", "lang/php", "lang/python", "lang/ruby", "lang/v8",
              "machine", "symbol", "system"],
    "container": ["codec", "machine", "model", "system"],
    "process": ["container", "image"],
    "lang": ["process"],
    "lang/interpreted": ["lang"],
    "lang/compiled": ["lang/interpreted"],
    "lang/jit": ["lang"],
    "probe": ["demangle", "lang/go", "symbol", "system"],
    "source/events": ["probe"],
    "source/rings": ["machine", "unwind"],
    "source/perf": ["source/events", "source/rings"],
    "source/chains": ["bpf", "lang/chain", "source/perf"],
    "source/perfdata": ["bts", "machine", "source/perf", "store"],
    "source/uprobes": ["process", "source/perf"],
    "branch": ["bts", "source/perf"],
    "memory": ["process"],
    "pipeline/walk": ["lang/compiled"],
    "pipeline": ["bts", "kernel", "memory", "pipeline/walk"],
    "source/snapshot": ["pipeline", "source/perf"],
    "source/ptrace": ["source/snapshot"],
    "record": ["branch", "lang/jit", "source/ptrace", "source/chains", "source/uprobes", "store"],
    "counters": ["record"],
    "view/text": ["base"],
    "view": ["model", "demangle", "view/text"],
    "view/diff": ["view/containers"],
    "view/flame": ["view/diff"],
    "view/containers": ["view"],
    "view/counters": ["counters", "view/report"],
    "view/notes": ["view/containers"],
    "view/report": ["view/notes"],
    "view/annotate": ["view/report"],
    "view/threads": ["view/notes"],
    "view/trace": ["view"],
    "export": ["codec", "view", "store"],
    "tui": ["view/report"],
    "load/running": ["system", "view"],
    "load/offline": ["lang/jit", "pipeline", "source/perfdata"],
    "load/directory": ["machine", "store", "view"],
    "load": ["foreign", "load/directory", "load/offline", "load/running", "view/notes"],
    "load/notes": ["symbol", "view/notes"],
    "load/sources": ["load", "view/annotate"],
    "push": ["export", "load", "record"],
    "cmd": ["push", "load/sources", "tui", "view/flame", "view/report",
            "view/threads", "view/trace", "view/counters", "load/notes"],
    "prof": ["cmd"],
}
MAX_FOLDER_LINES = 4000
# The grammar of mangled names is recursive, and so is its parser.
RECURSIVE_PARSERS = {"lib/demangle"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def part_of(path: Path) -> str:
    return "/".join(path.parts[1:-1]) if path.parts[0] == "lib" else Path(path.parts[0]).stem


def reachable_from(part: str) -> set[str]:
    return {part}.union(*(reachable_from(used) for used in USES[part]))


def find_header(name: str, source: Path) -> Path | None:
    """Searches as the compiler does. None is a header of the system."""
    for directory in (source.parent, Path("."), Path("lib")):
        if (directory / name).is_file():
            return Path(os.path.relpath(directory / name))
    return None


def includes_of(source: Path) -> Iterator[tuple[int, Path]]:
    """The project's own headers, each with the number of its line."""
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        include = INCLUDE.match(line)
        header = find_header(include[1], source) if include else None
        if header:
            yield number, header


def faults_of(source: Path) -> Iterator[str]:
    part = part_of(source)
    if part not in USES:
        yield f"{source}: {part} is no known part; add it to USES in {sys.argv[0]}"
        return
    allowed = reachable_from(part)
    for number, header in includes_of(source):
        if part_of(header) not in allowed:
            yield f"{source}:{number}: {part} must not include {header}"


def cycles_in(folder: Path, sources: list[Path]) -> Iterator[str]:
    """Gives one cycle at most. A .c and its .h count as one."""
    uses: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        if source.parent == folder:
            headers = [header for _, header in includes_of(source) if header.parent == folder]
            uses[source.stem] |= {header.stem for header in headers} - {source.stem}
    try:
        TopologicalSorter({name: sorted(used) for name, used in uses.items()}).prepare()
    except CycleError as error:
        yield f"{folder}: includes form a cycle: {' -> '.join(reversed(error.args[1]))}"


def is_command(source: Path) -> bool:
    return source.parts[0] == "cmd" and f"struct command cmd_{source.stem} =" in source.read_text()


def shared_names(sources: list[Path]) -> Iterator[str]:
    first_of: dict[str, Path] = {}
    for source in sources:
        if not is_command(source) and first_of.setdefault(source.name, source) != source:
            yield f"{source}: {first_of[source.name]} has the same name"


def large_folders(sources: list[Path]) -> Iterator[str]:
    lines: Counter[Path] = Counter()
    for source in sources:
        lines[source.parent] += source.read_text().count("\n")
    for folder, count in lines.items():
        if count > MAX_FOLDER_LINES:
            yield f"{folder}: {count} lines are more than {MAX_FOLDER_LINES}; split it by subject"


def main() -> int:
    sources = [Path(name) for name in sys.argv[1:]]
    faults = [fault for source in sources for fault in faults_of(source)]
    for folder in sorted({source.parent for source in sources}):
        if str(folder) not in RECURSIVE_PARSERS:
            faults += cycles_in(folder, sources)
    faults += [*shared_names(sources), *large_folders(sources)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
