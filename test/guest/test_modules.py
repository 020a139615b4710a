"""Modules, hidden addresses and the copy of the kernel's code, in one boot."""

import re

import pytest

from harness.build import build_id, output_of
from harness.prof import Report

MODULES = ["af_alg", "algif_hash", "md4", "rmd160", "wp512"]
SCRIPT = """
report() { prof report --json --sort comm,dso,sym /tmp/$1.data >$1.json; }
for name in af_alg algif_hash md4; do insmod /$name.ko; done
ln -s /bin/kernel_hash /bin/rmd160
ln -s /bin/kernel_hash /bin/wp512

prof record -F 499 -o /tmp/modules.data sh -ec '
    kernel_hash md4 600
    until prof report /tmp/modules.data 2>&1 | grep -qF "[md4]"; do sleep 0.2; done
    insmod /rmd160.ko
    rmd160 rmd160 300
    until prof report /tmp/modules.data 2>&1 | grep -qF "[rmd160]"; do sleep 0.2; done
    rmmod rmd160
    sleep 1.1  # For a second either module may own the addresses, and so neither is named.
    insmod /wp512.ko
    wp512 wp512 100'
report modules
prof buildid-list /tmp/modules.data >ids
prof buildid-list -k >kernel_id

prof buildid-cache --kcore /proc/kcore
cd /root/.debug/?kernel.kcore?/$(cat kernel_id)/*
grep -E ' (_stext|_etext|md4_update)\\b' kallsyms >/out/marks
cp modules /out
head -c 4096 kcore >/out/kcore_head
stat -c '%a %s' kcore >/out/kcore_stat
cd /out

echo nobody:x:65534:65534::/tmp:/bin/sh >/etc/passwd
echo 1 >/proc/sys/kernel/perf_event_paranoid
scene() {
    echo $1 >/proc/sys/kernel/kptr_restrict
    su $2 -c "prof record -F 499 -o /tmp/$2$1.data kernel_hash md4 600" 2>$2$1.stderr
    report $2$1
}
echo root:x:0:0::/root:/bin/sh >>/etc/passwd
scene 0 nobody
scene 1 nobody
scene 1 root
scene 2 root
prof buildid-list /tmp/root2.data >hidden_ids
prof record -e cpu-clock:u -o /tmp/user.data true 2>user.stderr
rm -r /root/.debug
prof buildid-cache --kcore /proc/kcore 2>refusal || true
find /root -type f >cached
"""
HIDDEN = "kernel addresses are hidden"


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def kernel(request, guest):
    return guest(request.param)


@pytest.fixture(scope="module")
def outcome(kernel, workload):
    files = {f"/{name}.ko": kernel.module(name) for name in MODULES}
    files.update({"/bin/kernel_hash": workload("kernel_hash", "-static"), "/etc/passwd": ""})
    return kernel.run(SCRIPT, files)


@pytest.mark.parametrize("comm, module, function", [
    ("kernel_hash", "md4", "md4_"),
    ("rmd160", "rmd160", "rmd160_transform"),
    ("wp512", "wp512", "wp512_process_buffer"),
], ids=["loaded before", "loaded and unloaded", "loaded in another's place"])
def test_a_module_has_its_names_and_its_build_id(outcome, kernel, comm, module, function):
    report = Report(outcome.text("modules.json"))
    objects = set(report.counts("dso", comm=comm))
    assert objects & {"[md4]", "[rmd160]", "[wp512]"} == {f"[{module}]"}
    assert any(function in name for name in report.counts(comm=comm, dso=f"[{module}]"))
    assert f"{build_id(kernel.module(module))} [{module}]\n" in outcome.text("ids")


@pytest.mark.parametrize("scene", ["nobody0", "root1"])
def test_readable_addresses_bring_names_and_no_warning(outcome, scene):
    assert HIDDEN not in outcome.text(f"{scene}.stderr")
    assert Report(outcome.text(f"{scene}.json")).samples(dso="[md4]", sym="md4_update")


@pytest.mark.parametrize("scene, remedy", [
    ("nobody1", "kptr_restrict is 1); record with CAP_SYSLOG"),
    ("root2", "sysctl kernel.kptr_restrict=1"),
])
def test_hidden_addresses_bring_one_warning_and_raw_frames(outcome, scene, remedy):
    assert outcome.text(f"{scene}.stderr").count(HIDDEN) == 1
    assert remedy in outcome.text(f"{scene}.stderr")
    report = Report(outcome.text(f"{scene}.json"))
    assert report.samples(dso="[kernel.kallsyms]")
    assert all(name.startswith("0xffff") for name in report.counts(dso="[kernel.kallsyms]"))
    assert not report.samples(dso="[md4]")


def test_hidden_addresses_keep_the_kernels_build_id(outcome):
    assert f"{outcome.text('kernel_id').strip()} [kernel.kallsyms]" in outcome.text("hidden_ids")


def test_user_mode_needs_no_warning(outcome):
    assert HIDDEN not in outcome.text("user.stderr")


def test_the_copy_of_kcore_covers_the_code_and_no_more(outcome):
    marks = {line.split()[2]: int(line.split()[0], 16)
             for line in outcome.text("marks").splitlines()}
    loads = re.findall(r"LOAD +\w+ (\w+) \w+ (\w+)",
                       output_of("readelf", "-lW", outcome.out / "kcore_head"))
    ranges = [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in loads]
    assert range(marks["_stext"], marks["_etext"]) in ranges
    assert any(marks["md4_update"] in code for code in ranges)
    mode, size = outcome.text("kcore_stat").split()
    assert mode == "600"
    assert 0 < int(size) - sum(map(len, ranges)) < 4096
    assert int(size) - (marks["_etext"] - marks["_stext"]) < 1 << 20
    assert "md4 " in outcome.text("modules")


def test_hidden_addresses_are_not_cached(outcome):
    assert "addresses are hidden" in outcome.text("refusal")
    assert outcome.text("cached") == ""
