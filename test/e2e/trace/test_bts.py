"""BTS: on hardware where there is some, and against test/seams/bts_kernel.c everywhere."""

import errno
import re
import struct
from itertools import groupby

import pytest

from harness.build import make, output_of
from harness.process import wait_until
from harness.prof import Prof

GAP = "[gap]"
INTEL = "processor\t: 0\nvendor_id\t: GenuineIntel\nflags\t\t: fpu {}\nbugs\t\t: none\n"
AMD = "processor\t: 0\nvendor_id\t: AuthenticAMD\nflags\t\t: fpu\n"
ARM64 = "processor\t: 0\nFeatures\t: fp asimd\n"
SLOW_READER, LATE_INTERRUPT, MANY_SWITCHES = 1, 2, 3
BRANCH = re.compile(r"([0-9a-f]+) \S+ \(.*\) => +([0-9a-f]+) .*")


def traces(script):
    """For each thread, its named branches and its gaps."""
    found = {}
    for line in script.splitlines():
        tid = int(line.split()[1])
        found.setdefault(tid, []).append(GAP if line.endswith(GAP) else BRANCH.search(line)[0])
    return found


def addresses(branch):
    return [int(pc, 16) for pc in BRANCH.match(branch).groups()]


def pieces(trace):
    return [list(piece) for is_gap, piece in groupby(trace, GAP.__eq__) if not is_gap]


@pytest.fixture(scope="module")
def program(workload):
    return workload("replayed", "-static", "-no-pie")


@pytest.fixture(scope="module")
def stepped(program, tmp_path_factory):
    recording = tmp_path_factory.mktemp("stepped") / "prof.data"
    try:
        output_of(make("prof"), "bts", "--step", "-o", recording, program)
    except RuntimeError as error:
        if "perf_event_paranoid" in str(error):
            pytest.skip(str(error))
        raise
    (trace,) = traces(output_of(make("prof"), "script", recording)).values()
    # Only the program itself is at the same address in the next run.
    trace = [branch for branch in trace if branch.count("replayed)") == 2]
    assert len(trace) > 30000
    return trace


class Machine:
    """prof on a simulated kernel."""

    def __init__(self, processes, monkeypatch):
        self.prof = Prof(make("build/seams/bts_kernel"), processes)
        self.directory = processes.directory
        self._monkeypatch = monkeypatch

    def configure(self, cpuinfo, has_pmu, **settings):
        (self.directory / "cpuinfo").write_text(cpuinfo)
        if has_pmu:
            (self.directory / "pmu_type").write_text("77\n")
        for name, value in settings.items():
            self._monkeypatch.setenv(name, str(value))

    def load(self, trace, path, **settings):
        """Only the path that is asked for works, with buffers that wrap many times."""
        packed = b"".join(struct.pack("<2Q", *addresses(branch)) for branch in trace)
        (self.directory / "trace").write_bytes(packed)
        if path == "aux":
            self.configure(INTEL.format("bts"), True, SAMPLES_ERRNO=errno.EBUSY,
                           LOCKABLE=68 << 10, **settings)
        else:
            self.configure(INTEL.format("bts pti"), False, LOCKABLE=260 << 10, **settings)

    def traces(self):
        return traces(self.prof.run("script").stdout)

    def delivered(self, trace, tid):
        """The trace, with a gap in place of each stretch that the kernel lost."""
        flags = (self.directory / f"delivered.{tid}").read_bytes()
        marked = [branch if flag else GAP for branch, flag in zip(trace, flags, strict=True)]
        return [entry for at, entry in enumerate(marked) if entry != GAP or marked[at - 1] != GAP]


@pytest.fixture
def machine(prof, processes, monkeypatch):
    return Machine(processes, monkeypatch)


def starts_of_pieces(trace):
    branches, starts = 0, set()
    for entry in trace:
        if entry == GAP:
            starts.add(branches)
        else:
            branches += 1
    return starts


both_paths = pytest.mark.parametrize("path", ["aux", "samples"])


@both_paths
def test_a_replay_is_the_stepped_trace_without_the_kernel(machine, program, stepped, path):
    machine.load(stepped, path)
    machine.prof.run("bts", program, "waits")

    assert list(machine.traces().values()) == [stepped]
    recording = machine.prof.report().recording
    assert recording["gaps"] == 0
    assert recording["dropped_branches"] == 2 * len(stepped[::37])


@pytest.mark.parametrize("path, trouble", [("aux", SLOW_READER), ("aux", LATE_INTERRUPT),
                                           ("aux", MANY_SWITCHES), ("samples", SLOW_READER)])
def test_every_loss_is_a_marked_gap_and_tracing_goes_on(machine, program, stepped, path, trouble):
    machine.load(stepped, path, TROUBLE=trouble)
    machine.prof.run("bts", program, "waits")

    ((tid, got),) = machine.traces().items()
    wanted = machine.delivered(stepped, tid)
    assert len(pieces(wanted)) > 1
    assert sum(pieces(got), []) == sum(pieces(wanted), [])
    # A gap at the very end has no branch to stand before, and is only counted.
    assert starts_of_pieces(wanted[:-1]) <= starts_of_pieces(got)
    assert wanted.count(GAP) <= machine.prof.report().recording["gaps"] <= 2 * wanted.count(GAP)


@both_paths
def test_a_new_thread_is_followed_after_a_gap(machine, program, stepped, path):
    machine.load(stepped[:5000], path)
    machine.prof.run("bts", program, "threads")

    assert list(machine.traces().values()) == [[GAP] + stepped[:5000], stepped[:5000]]


@both_paths
def test_a_running_process_has_each_thread_traced(machine, processes, program, stepped, path):
    machine.load(stepped[:5000], path)
    target = processes.start(program, "threads")
    wait_until(lambda: list(machine.directory.glob("waits.*")), "the second thread runs")
    machine.prof.run("bts", "-p", target.pid)

    assert list(machine.traces().values()) == [stepped[:5000]] * 2


@pytest.mark.parametrize("errnum", [errno.EACCES, errno.EBUSY])
def test_the_older_event_stands_in_for_a_refused_pmu(machine, program, stepped, errnum):
    machine.load(stepped[:100], "samples")
    machine.configure(INTEL.format("bts"), True, AUX_ERRNO=errnum)
    machine.prof.run("bts", program, "waits")

    assert list(machine.traces().values()) == [stepped[:100]]


@pytest.mark.parametrize("cpuinfo, has_pmu, errnum, reason", [
    # On the first four, the older event opens.
    (AMD, False, 0, "another vendor"),
    (ARM64, False, 0, "another vendor"),
    (INTEL.format("hypervisor pti"), False, 0, "hypervisor"),
    (INTEL.format("dts btsx"), False, 0, "this CPU has no BTS"),
    (INTEL.format("bts pti"), False, errno.EOPNOTSUPP, "page-table isolation"),
    (INTEL.format("bts"), False, errno.ENOENT, "the kernel does not offer BTS"),
    (INTEL.format("bts"), True, errno.EBUSY, "another tracer"),
    (INTEL.format("bts"), True, errno.EACCES, "refuses perf_event_open"),
], ids=["amd", "arm64", "guest", "old-cpu", "pti", "no-driver", "busy", "denied"])
def test_a_refusal_has_its_reason_and_offers_stepping(machine, cpuinfo, has_pmu, errnum, reason):
    machine.configure(cpuinfo, has_pmu, AUX_ERRNO=errnum, SAMPLES_ERRNO=errnum)

    said = machine.prof.error("bts", "touch", "ran")
    assert reason in said and "--step" in said
    assert not (machine.directory / "ran").exists()
    assert not (machine.directory / "prof.data").exists()
    assert re.search(f"no  branch tracing .*{reason}.*--step", machine.prof.run("check").stdout)


@pytest.mark.parametrize("has_pmu", [True, False])
def test_too_little_locked_memory_is_named(machine, has_pmu):
    machine.configure(INTEL.format("bts"), has_pmu, LOCKABLE=4096)
    assert "ulimit -l" in machine.prof.error("bts", "true")


def test_real_hardware_gives_the_stepped_calls(prof, program, stepped):
    verdict = re.search(r"(ok|no)  branch tracing *(.*)", prof.run("check").stdout)
    if verdict[1] == "no":
        assert verdict[2] in prof.error("bts", program)
        pytest.skip(verdict[2])
    prof.run("bts", program)

    (got,) = traces(prof.run("script").stdout).values()
    assert all(0 < pc < 1 << 63 for entry in got if entry != GAP for pc in addresses(entry))
    is_toss = re.compile(r" (heads|tails)\+").search
    assert list(filter(is_toss, got)) == list(filter(is_toss, stepped))
