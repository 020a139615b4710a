"""Writes each target's first inputs to DIRECTORY/TARGET/.

usage: PYTHONPATH=test python3 -m fuzz.seeds DIRECTORY [TARGET...]
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from fuzz import (foreign_seeds, go_seeds, http_seeds, interpreter_seeds, program_seeds,
                  record_seeds, text_seeds)

# Each gets a directory to build in.
MAKERS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "demangle": program_seeds.names,
    "dwarf": program_seeds.dwarf,
    "elf": program_seeds.elf,
    "go": go_seeds.programs,
    "http": http_seeds.responses,
    "interpreter": interpreter_seeds.answers,
    "jit": text_seeds.jit,
    "json": text_seeds.runtime_files,
    "kernel": record_seeds.rings,
    "perf_data": record_seeds.perf_data,
    "pprof": foreign_seeds.pprof,
    "proc": text_seeds.host_files,
    "recording": record_seeds.recordings,
    "text": foreign_seeds.text,
    "unwind": program_seeds.unwind,
    "vm": interpreter_seeds.vm_answers,
    "xz": program_seeds.xz,
    "zstd": program_seeds.zstd,
}


def write_seeds(target: str, directory: Path) -> list[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        seeds = {directory / f"seed-{number}": seed
                 for number, seed in enumerate(MAKERS[target](Path(scratch)))}
    for path, seed in seeds.items():
        path.write_bytes(seed)
    return list(seeds)


if __name__ == "__main__":
    for name in sys.argv[2:] or MAKERS:
        write_seeds(name, Path(sys.argv[1]) / name)
