"""perf's recordings as input, with perf report as the judge."""

import gzip
import random
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from harness.build import build_id, need, output_of
from harness.go import CACHE
from harness.prof import Report

FAULTS = {"first": 300, "second": 200, "third": 100}
CLOCK = "-e cpu-clock -F 4000"
EVERY_FAULT = "-e page-faults:u -c 1"
FLAGS = [
    CLOCK,
    f"{CLOCK} -g",
    f"{CLOCK} --call-graph dwarf",
    f"{CLOCK} -g --buildid-mmap -o -",
    f"{CLOCK} --all-cgroups --namespaces --sample-cpu -k monotonic -d --phys-data -W -I",
    "-e cpu-clock/freq=4000/ -e page-faults/period=7,call-graph=fp/",
    "-e {cpu-clock,page-faults} -c 100003 --sample-identifier -R -s --switch-events",
    "-e page-faults:uS -c 11 --per-thread --running-time -g",
]


@pytest.fixture(params=["system", "conda-forge"])
def perf(request):
    path = shutil.which("perf") if request.param == "system" else CACHE / "perf" / "bin" / "perf"
    if not path or not Path(path).exists():
        pytest.skip(f"no {request.param} perf; see scripts/conda-tool.sh")
    return path


@pytest.fixture
def shares(workload, tmp_path):
    return Path(shutil.copy(workload("shares"), tmp_path))


def record(processes, flags, *command, perf="perf"):
    output = "> perf.data" if flags.endswith("-o -") else ""
    processes.run("sh", "-c", f'exec "$@" {output}', "sh", need(perf), "record", "-q",
                  "--no-bpf-event", "-N", "-m", "8M", "-o", "perf.data", *flags.split(), "--",
                  *command)


def record_faults(processes, shares, flags=""):
    record(processes, f"{EVERY_FAULT} {flags}".strip(), shares, *FAULTS.values())


def faults_in(report):
    return {name: count for name, count in report.counts().items() if name in FAULTS}


def all_faults(runs=1):
    """Every one, and up to a tenth more: perf can write a record twice as it drains its ring."""
    return {name: pytest.approx(runs * (count + count // 20), abs=runs * count // 20)
            for name, count in FAULTS.items()}


def perf_counts(processes, perf, has_group):
    """Samples for each (event, dso, symbol)."""
    # Given the pipe form, --no-group makes perf write into its table of event ids. It then
    # crashes on one id in 256, so the option is only for recordings that need it.
    ungroup = ["--no-group"] if has_group else []
    text = processes.run(perf, "report", "-i", "perf.data", "--stdio", "--no-children", "-g",
                         "none", *ungroup, "-F", "sample,dso,sym", "-t", "|").stdout
    counts = Counter()
    for line in text.splitlines():
        if heading := re.match(r"# Samples: .* of events? '(.*)'", line):
            event = heading[1]
        elif row := re.match(r" *(\d+) *\|(\S+) *\|\[.\] (\S+)", line):
            counts[event, row[2], row[3]] += int(row[1])
    return counts


def symbol_addresses(*programs):
    """Several names can share an address, and either tool may choose any of them."""
    listings = {"[kernel.kallsyms]": Path("/proc/kallsyms").read_text()}
    listings.update({program.name: output_of("nm", program) for program in programs})
    return {(dso, name): address for dso, text in listings.items()
            for address, name in re.findall(r"^(\w+) [tTwWi] (\S+)$", text, re.MULTILINE)}


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.slow_unless("^system|dwarf|buildid-mmap")
def test_counts_equal_perf_reports(prof, processes, workload, perf, flags):
    program = workload("shares", "-static")
    # Nearly all its time is the kernel's. This many faults give `first` about 30 samples.
    record(processes, flags, program, 18000, 4000, 2000, perf=perf)
    addresses = symbol_addresses(program)
    # An older perf counts the stubs of the PLT, which nm does not list, for the function before.
    del addresses[program.name, "_init"]
    theirs = Counter()
    for (event, dso, name), count in perf_counts(processes, perf, "{" in flags).items():
        theirs[event, addresses.get((dso, name))] += count
    report = prof.report("perf.data", sort="event,dso,sym")
    ours = Counter()
    for row in report.rows:
        ours[row["event"], addresses.get((row["dso"], row["sym"]))] += row["samples"]
    assert ours == theirs
    assert report.samples(sym="first") > 0
    assert report.recording["complete"]


def test_forks_and_execs_on_several_cpus_keep_their_order(prof, processes, shares, perf):
    record(processes, f"{EVERY_FAULT} -g", "sh", "-c",
           "for i in $(seq 40); do ./shares 300 200 100 & done; wait", perf=perf)
    assert faults_in(prof.report("perf.data")) == all_faults(40)


def test_dwarf_stacks_are_whole(prof, processes, shares, perf):
    record(processes, f"{EVERY_FAULT} --call-graph dwarf", shares, *FAULTS.values(), perf=perf)
    found = {stack[-1]: count for stack, count in prof.folded("perf.data").items()
             if stack[2] == "_start" and stack[-2] == "main" and stack[-1] in FAULTS}
    assert found == all_faults()


def test_a_reader_without_threads_or_arena_reports_the_same(prof, processes, shares):
    record(processes, f"{CLOCK} --call-graph dwarf", "sh", "-c", '"$0" 9000 9000 9000; ls -R /etc',
           shares)
    report = ("report", "--children", "-g", "perf.data")
    limited = processes.run("prlimit", "--nofile=32", f"--as={1 << 30}", prof.path, *report)
    assert "first" in limited.stdout and limited.stdout == prof.run(*report).stdout


@pytest.mark.parametrize("form", ["", "--buildid-mmap -o -"])
def test_gzip_stdin_and_merging(prof, processes, shares, tmp_path, form):
    record_faults(processes, shares, form)
    (tmp_path / "zipped").write_bytes(gzip.compress((tmp_path / "perf.data").read_bytes()))
    for way in ("$0 zipped", "$0 - < perf.data", "cat perf.data | $0 -", "cat zipped | $0 -"):
        line = way.replace("$0", '"$0" report --json')
        report = Report(processes.run("sh", "-c", line, prof.path).stdout)
        assert faults_in(report) == all_faults()
    prof.run("record", *EVERY_FAULT.split(), "--", shares, *FAULTS.values())
    merged = prof.report("perf.data", "prof.data", "zipped")
    assert faults_in(merged) == all_faults(2), "the gzipped copy counts once"


def test_only_a_build_id_proves_a_file(prof, processes, workload, shares, tmp_path):
    record_faults(processes, shares)
    (tmp_path / "kept").mkdir()
    shares.rename(tmp_path / "kept" / "any-name")
    shutil.copy(workload("shares", "-Wl,--build-id=0x12345678"), shares)
    report = prof.report("perf.data")
    assert not faults_in(report)
    assert any("build-id proves" in note for note in report.notes)
    assert faults_in(prof.report("perf.data", "--debug-dir", "kept")) == all_faults()


def test_a_pipe_without_build_ids_is_named_after_inject(prof, processes, shares):
    record_faults(processes, shares, "-o -")
    shares.touch()
    assert not faults_in(prof.report("perf.data"))
    processes.run("sh", "-c", "cat perf.data | perf inject -b > injected")
    assert faults_in(prof.report("injected")) == all_faults()


def test_a_path_that_had_two_files_is_not_named_by_the_table(prof, processes, workload, shares):
    shutil.copy(workload("shares", "-Dfirst=other"), shares.with_name("next"))
    record(processes, f"{EVERY_FAULT} --call-graph dwarf", "sh", "-c",
           "./shares 300 0 0; mv next shares; ./shares 0 0 0")
    report = prof.report("perf.data")
    assert report.samples(dso="shares") >= 300
    assert not report.samples(sym="other")
    assert report.recording["complete"]


def test_another_kernel_is_not_named(prof, processes, shares, tmp_path):
    record(processes, CLOCK, shares, 6000, 0, 0)
    listed = processes.run("perf", "buildid-list", "-k", "-i", "perf.data").stdout.split()[0]
    data = (tmp_path / "perf.data").read_bytes()
    (tmp_path / "other").write_bytes(data.replace(bytes.fromhex(listed), b"\1" * 20))
    names = prof.report("other").counts(dso="[kernel.kallsyms]")
    assert names and all(name.startswith("0x") for name in names)


def test_containers_come_from_cgroups_and_namespaces(prof, processes, container, workload):
    files = {"/shares": workload("shares", "-static")}
    by_path, by_namespace = container(files), container(files)
    runtime_id = random.Random().randbytes(32).hex()
    by_path.config["linux"]["cgroupsPath"] = f"/docker-{runtime_id}.scope"
    for box in (by_path, by_namespace):
        running = box.gated("/shares", *FAULTS.values())
        name = runtime_id[:12] if box is by_path else f"pid:[{box.namespace('pid')}]"
        recorder = processes.gated("perf", "record", "-q", "-N", "--no-bpf-event", "--all-cgroups",
                                   "--namespaces", "--buildid-mmap", *EVERY_FAULT.split(),
                                   "-o", "perf.data", "-p", box.pid(),
                                   "--", "sh", "-c", "echo ready; cat")
        running.finish()
        recorder.finish(None)
        report = prof.report("perf.data", "--debug-dir", files["/shares"].parent,
                             sort="container,sym")
        assert report.counts("container", sym="first") == {name: all_faults()["first"]}


@pytest.mark.parametrize("form", ["--call-graph dwarf", "-g --buildid-mmap -o -"])
def test_compressed_recordings_are_read(prof, processes, shares, form):
    record_faults(processes, shares, f"-z {form}")
    report = prof.report("perf.data")
    assert faults_in(report) == all_faults() and report.recording["complete"]


def test_each_member_of_a_sampled_group_has_perfs_weights(prof, processes, shares):
    record(processes, "-e {page-faults,minor-faults,task-clock}:uS -c 7", shares, *FAULTS.values())
    theirs = processes.run("perf", "script", "-i", "perf.data", "-F", "period,event").stdout
    ours = prof.run("script", "-F", "period,event", "perf.data").stdout
    assert ours.split() == theirs.split() and "minor-faults" in ours


def test_what_holds_no_samples_is_refused_with_its_cause(prof, processes):
    processes.run(need("perf"), "stat", "record", "-e", "task-clock", "-o", "counts", "true")
    assert "perf stat report" in prof.error("report", "counts")
    record(processes, f"{EVERY_FAULT} --threads", "true")
    assert "without --threads" in prof.error("report", "perf.data")


def test_an_export_is_read_back(prof, shares):
    prof.run("record", *EVERY_FAULT.split(), "--", shares, *FAULTS.values())
    prof.run("export", "--format", "perf", "-o", "perf.data")
    assert faults_in(prof.report("perf.data")) == FAULTS


def test_big_endian_is_refused(prof, tmp_path):
    (tmp_path / "swapped").write_bytes(b"2ELIFREP" + struct.pack(">Q", 104) + bytes(88))
    assert "big-endian" in prof.error("report", "swapped")


@pytest.mark.parametrize("form", ["", "-o -"])
def test_damage_never_crashes(prof, processes, shares, tmp_path, form):
    record(processes, f"{EVERY_FAULT} --buildid-mmap --call-graph dwarf,64 {form}".strip(),
           shares, 20, 20, 20)
    data = (tmp_path / "perf.data").read_bytes()
    (tmp_path / "cut").write_bytes(data[:len(data) * 2 // 3 | 1])
    report = prof.report("cut")
    assert report.samples() > 0 and not report.recording["complete"]
    rng = random.Random(1)
    for _ in range(25):
        damaged = bytearray(data)
        for _ in range(8):
            damaged[rng.randrange(8, rng.choice([400, len(data)]))] = rng.choice([0, 1, 71, 255])
        (tmp_path / "damaged").write_bytes(damaged)
        assert prof.run("report", "damaged", status=None).returncode in (0, 1)


def packed(kind, body, misc=2):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def pipe_form(pmu, program, *records):
    """Process 7 maps the program at 0. Samples hold an address, a task and a time."""
    attr = struct.pack("<IIQQQQQ", pmu, 64, 0, 1, 7, 0, 0).ljust(64, b"\0")
    path = bytes(program) + b"\0"
    listed = struct.pack("<i24s", -1, bytes.fromhex(build_id(program))) + path
    mapping = struct.pack("<IIQQQ", 7, 7, 0, 1 << 20, 0) + path
    return b"".join([b"PERFILE2", struct.pack("<Q", 16), packed(64, attr), packed(67, listed),
                     packed(1, mapping), *records])


def test_bts_data_is_a_branch_trace(prof, shares, tmp_path):
    at = {name: int(address, 16) for (dso, name), address in symbol_addresses(shares).items()
          if dso == shares.name}
    branches = [(at["main"], at["first"])] * 3000 + [(at["main"], 0xffffffff81000000)]
    trace = b"".join(struct.pack("<QQQ", *branch, 0) for branch in branches)
    (tmp_path / "bts").write_bytes(pipe_form(
        9, shares, packed(70, struct.pack("<II6Q", 2, 0, 9, 0, 0, 0, 0, 0)),
        packed(71, struct.pack("<QQQIIiI", len(trace), 0, 0, 0, 7, -1, 0)), trace))
    rows = prof.report("bts", sort="sym_from,sym_to").rows
    assert [(row["sym_from"], row["sym_to"], row["samples"]) for row in rows] == [
        ("main", "first", 3000)]
