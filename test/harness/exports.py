"""Other people's readers of prof's exports."""

import functools
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.build import output_of
from harness.go import CACHE, toolchain
from harness.process import Processes

REAL_HOME = os.environ.get("HOME", "/")  # where npm's settings are


@functools.cache
def npm_package(name: str, version: str) -> Path:
    """The directory of a package in the tests' cache. Skips the test if it cannot be had."""
    prefix = CACHE / "npm" / f"{name}-{version}"
    if not (prefix / "package-lock.json").exists():
        if not shutil.which("npm"):
            pytest.skip(f"needs npm, to install {name}")
        try:
            output_of("env", f"HOME={REAL_HOME}", "npm", "install", "--prefix", prefix,
                      "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=0",
                      f"{name}@{version}")
        except RuntimeError as error:
            pytest.skip(f"npm could not install {name}: {error}")
    return prefix / "node_modules" / name


def pprof(path: Path, *options: str) -> str:
    return toolchain().run("tool", "pprof", "-sample_index=samples", "-nodefraction=0", *options,
                           path)


def pprof_counts(path: Path, *options: str) -> Counter[str]:
    """The samples of each function itself. An address loses the object that follows it."""
    rows = re.findall(r"^ *([1-9]\d*) +\S+% +\S+% +\d+ +\S+% +(.*?)(?: \((?:partial-)?inline\))?$",
                      pprof(path, "-top", *options), re.MULTILINE)
    counts: Counter[str] = Counter()
    for count, name in rows:
        counts[re.sub(r"^(0x[0-9a-f]+) \[.*\]$", r"\1", name)] += int(count)
    return counts


def perf(processes: Processes, *args: object) -> str:
    done = processes.run("perf", *args)
    assert "Warning:" not in done.stderr
    return done.stdout


def perf_counts(processes: Processes, path: Path, key: str = "sym") -> Counter[str]:
    """The samples of each value of a sort key, by `perf report`."""
    report = perf(processes, "report", "-i", path, "--stdio", "--no-children", "-g", "none",
                  "-F", f"sample,{key}", "--sort", "dso,sym" if key == "sym" else key)
    counts: Counter[str] = Counter()
    for count, value in re.findall(r"^ +(\d+) +(?:\[[.k]\] )?(.*)$", report, re.MULTILINE):
        counts[value.split("  ")[0].strip()] += int(count)
    return counts
