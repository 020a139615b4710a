"""A real perf records while prof does. Many kernels leak one listener's build-id flag to others."""

import re
import struct
from pathlib import Path

import pytest

from harness.build import need, output_of
from harness.prof import Report

RECORD_MMAP2 = 10
MMAP_DATA, MMAP_BUILD_ID = 0x2000, 0x4000
SCRIPT = """
perf_record="perf record -q -N -B --no-bpf-event -e cpu-clock:u"
mount -t cgroup2 none /sys/fs/cgroup
prof check >check || true

# perf reads the device as a build-id, and ignores one that is empty or zero, as for the initramfs.
insmod /brd.ko
mke2fs /dev/ram1 >/dev/null
mkdir /disk
mount -t ext4 /dev/ram1 /disk
cp /spin /disk

# The control: here it is a perf that asks for build-ids.
$perf_record -a --buildid-mmap -o /tmp/asking.data sh -ec "
    $perf_record -o control.data /disk/spin 100
    prof -e cpu-clock:u -o /tmp/victim.data /disk/spin 100"
prof report --json /tmp/victim.data >victim.json

prof -a -F 199 -o prof.data &
until [ -e prof.data ]; do sleep 0.1; done
$perf_record -o beside.data /disk/spin 300
for turn in 1 2 3; do contain brief$turn 40; done
kill $!
wait
prof report --json --sort container,comm,sym >report.json

$perf_record -d -o above.data prof record -o /tmp/below.data /disk/spin 300

for name in control beside above; do
    perf script -i $name.data -F ip,sym >$name.script
done
"""


def with_libraries(program: Path) -> dict[str, Path]:
    paths = [str(program), *re.findall(r"(/\S+) \(0x", output_of("ldd", program))]
    return {path: Path(path) for path in paths}


def flagged_mappings(perf_data: Path) -> list[tuple[bool, int, str]]:
    """For each mapping that claims a build-id: whether it is data, the id's length, the path."""
    data = perf_data.read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end, flagged = at + size, []
    while at < end:
        kind, misc, length = struct.unpack_from("<IHH", data, at)
        if kind == RECORD_MMAP2 and misc & MMAP_BUILD_ID:
            path = data[at + 72:at + length].partition(b"\0")[0].decode()
            flagged.append((bool(misc & MMAP_DATA), data[at + 40], path))
        at += length
    return flagged


@pytest.fixture(scope="module", params=["early-6.1", "early-6.12", "6.1", "6.12"])
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def outcome(kernel, guest, workload):
    booted = guest(kernel)
    perf = need("perf")
    spin = booted.workload(workload, "spin")
    return booted.run(f"PATH=$PATH:{perf.parent}\n{SCRIPT}", {
        **with_libraries(perf), "/spin": spin, "/brd.ko": booted.module("brd"),
        "/bin/contain": Path(__file__).with_name("contain.sh"),
        **{f"/images/brief{turn}/app": spin for turn in (1, 2, 3)}},
        cpus=1, qemu=("-icount", "shift=2,sleep=off"))


def leaks(outcome) -> bool:
    return bool(flagged_mappings(outcome.out / "control.data"))


def test_on_the_early_kernels_asking_for_build_ids_costs_another_perf_its_names(kernel, outcome):
    is_early = kernel.startswith("early")

    assert leaks(outcome) == is_early
    assert ("hot" not in outcome.text("control.script").split()) == is_early


def test_a_perf_beside_prof_gets_sound_records(outcome):
    assert flagged_mappings(outcome.out / "beside.data") == []
    assert "hot" in outcome.text("beside.script").split()


def test_the_self_test_does_not_harm_a_perf_that_follows_prof(outcome):
    # At most the self-test's own page, whose build-id reads as empty.
    assert flagged_mappings(outcome.out / "above.data") in ([], [(True, 0, "/dev/zero (deleted)")])
    assert "hot" in outcome.text("above.script").split()


def test_check_says_whether_the_kernel_leaks(outcome):
    assert ("no  kernel's build-ids" in outcome.text("check")) == leaks(outcome)


def test_a_flag_that_leaks_to_prof_costs_no_names(outcome):
    assert Report(outcome.text("victim.json")).hottest() == "hot"


def test_brief_containers_keep_their_names(outcome):
    report = Report(outcome.text("report.json"))

    for turn in (1, 2, 3):
        assert report.hottest(container=f"brief{turn}", comm="app") == "hot"
