"""Replays what the fuzzers found, and runs seeded mutants of their seeds."""

import os
import subprocess

import pytest

from fuzz.campaign import FINDINGS
from fuzz.seeds import MAKERS, write_seeds
from harness.build import make

# Mutants of each seed: as many as take about a second in all.
MUTANTS = {"demangle": 15, "go": 100, "interpreter": 400, "jit": 300, "json": 50, "kernel": 300,
           "xz": 100, "vm": 50, "perf_data": 5, "recording": 10, "unwind": 5, "proc": 5,
           "http": 300, "pprof": 30, "text": 30, "zstd": 50}


def replay(target, mutants, inputs, tmp_path):
    done = subprocess.run([make("build/fuzz/replay"), f"--target={target}", str(mutants), *inputs],
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                          errors="replace", env={**os.environ, "TMPDIR": tmp_path})
    assert done.returncode == 0, done.stderr[-8000:]
    assert done.stderr.endswith(f"\n{len(inputs) * (mutants + 1)} runs\n")


@pytest.mark.parametrize("target", MAKERS)
def test_findings_seeds_and_their_mutants_do_no_harm(target, tmp_path, monkeypatch):
    # Live recordings differ from run to run, and so would their mutants.
    monkeypatch.setattr("fuzz.record_seeds.attempt", lambda *_: [])
    inputs = [*FINDINGS.glob(f"{target}-*"), *write_seeds(target, tmp_path / "seeds")]
    replay(target, MUTANTS.get(target, 10), inputs, tmp_path)
