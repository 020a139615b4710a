"""Each language's frames from the ptrace sampler, held against what the workload says it ran."""

import pytest

from harness.interpreters import (Interpreter, read_samples, share_with_frames, wait_for_frames,
                                  within_spans, wrong_ones)
from harness.vms import Vm, is_named_and_whole, obey, read_generated, wait_for_names, wrong_callers

pytestmark = pytest.mark.root

PTRACE = ("--sampler", "ptrace", "-F", 997)


@pytest.mark.parametrize("name", ["python", "php", pytest.param("ruby", marks=pytest.mark.matrix)])
def test_interpreters(prof, processes, name):
    till = Interpreter(name).start_till(processes)
    recorder = prof.start(*PTRACE, "-p", till.pid)
    wait_for_frames(prof, till, name)
    times = obey(till, {"checkout": 0.4, "cross": 0.2})
    recorder.stop()
    till.finish()

    samples = read_samples(prof)
    within_spans(samples, processes.directory / "spans")
    proven = [sample for sample in samples
              if sample.calls and sample.time >= times["checkout"].start]
    assert len(proven) >= 10 and not wrong_ones(proven)
    assert share_with_frames(proven) >= 0.95


@pytest.mark.parametrize("name", ["node", pytest.param("java", marks=pytest.mark.matrix)])
def test_vms(prof, processes, name):
    vm = Vm(name)
    till = processes.gated(*vm.till(processes.directory))
    recorder = prof.start(*PTRACE, "-p", till.pid)
    wait_for_names(prof, till, vm)
    times = obey(till, {"checkout": 0.6})
    recorder.stop()

    samples = [sample for sample in read_generated(prof) if sample.time in times["checkout"]]
    assert len(samples) >= 10 and not wrong_callers(samples)
    assert sum(map(is_named_and_whole, samples)) >= 0.9 * len(samples)
