"""The main job: naming functions inside real containers."""

import shutil
from pathlib import Path

import pytest

from harness.build import build_id, need
from harness.container import copy_files, libraries_of, refusing, without
from harness.perf import perf_shares, start_perf
from harness.prof import COUNT_FAULTS

FAULTS = {"first": 600, "second": 300, "third": 100}


@pytest.mark.alone
def test_buildid_list_has_stress_ng_with_its_path_in_the_container(prof, container):
    stress_ng = need("stress-ng")
    inside = "/opt/only-in-the-container/stress-ng"
    box = container({inside: stress_ng, **libraries_of(stress_ng)})
    load = box.start(inside, "--cpu", 1, "--timeout", 60)
    load.wait_for(lambda: list(box.bundle.glob("state/*/state.json")), "runc has started")
    children = Path(f"/proc/{box.pid()}/task/{box.pid()}/children")
    load.wait_for(children.read_text, "stress-ng has a worker")

    prof.run("record", "-a", "--namespaces", "sleep", 1)

    assert f"{build_id(stress_ng)} {inside}" in prof.run("buildid-list").stdout.splitlines()


def test_counts_are_exact_and_agree_with_perf(prof, container, workload, processes):
    box = container({"/app/shares": workload("shares", "-static")})
    shares = box.gated("/app/shares", *FAULTS.values())
    perf = start_perf(processes, box.pid(), "-e", "page-faults:u", "-c", 1, "-m", "1M")

    counts = prof.follow(shares, "-G", box.cgroup, *COUNT_FAULTS).counts(comm=box.name)
    perf.finish(status=None)

    assert {name: counts[name] for name in FAULTS} == FAULTS
    # perf can write a record twice.
    theirs = perf_shares(processes, "--symfs", box.root)
    assert {name: theirs[name] for name in FAULTS} == pytest.approx(
        {name: 100 * counts[name] / counts.total() for name in FAULTS}, abs=3)


def test_report_is_the_same_in_an_empty_root_after_the_container_is_gone(
        prof, container, workload, processes, tmp_path):
    box = container({"/app/split": workload("split", "-static")})
    prof.follow(box.gated("/app/split", 300), "-G", box.cgroup)
    before = prof.run("report").stdout

    box.remove()
    copy_files({"prof": prof.path, "prof.data": tmp_path / "prof.data"}, tmp_path / "empty")

    assert all(f"[.] {name}" in before for name in ("sixty", "thirty", "ten"))
    assert processes.run("chroot", "empty", "/prof", "report").stdout == before


@pytest.mark.alone
@pytest.mark.parametrize("note", ["sha1", "none", "0x" + "ab" * 20],
                         ids=["own build-ids", "no build-ids", "one build-id for all"])
def test_different_builds_at_one_path_get_their_own_names(
        prof, container, workload, processes, tmp_path, note):
    def build(name):
        return workload("spin", "-static", f"-DHOT={name}", f"-Wl,--build-id={note}")

    path = shutil.copy(build("on_host"), tmp_path / "server")
    boxes = {name: container({str(path): build(name)}) for name in ("in_one", "in_two")}
    recorder = prof.start("-a")

    on_host = processes.gated(path, 100).work()
    for box in boxes.values():
        box.held(path, 100)
    recorder.stop()

    report = prof.report()
    assert report.hottest(pid=on_host.pid) == "on_host"
    for name, box in boxes.items():
        assert report.hottest(comm=box.name) == name


@pytest.mark.alone
def test_container_that_comes_and_goes_during_the_recording(prof, container, workload):
    recorder = prof.start("-a")
    box = container({"/app/spin": workload("spin", "-static")})
    running = box.held("/app/spin", 200)
    prof.wait_until_written(recorder, lambda report: report.has_named(box, "hot"))
    running.finish()
    assert box.written_files() == set()
    box.remove()  # Fails if the recorder keeps the root busy.
    recorder.stop()

    assert prof.report().hottest(comm=box.name) == "hot"


def test_library_that_only_the_container_has(prof, container, workload):
    reload = workload("reload")
    plugin = workload("plugin", "-shared", "-fPIC", "-DHOT=in_first")
    box = container({"/app/reload": reload, "/app/plugin.so": plugin, **libraries_of(reload)})

    report = prof.follow(box.gated("/app/reload", "/app/plugin.so", 200), "-G", box.cgroup)

    assert report.hottest(dso="plugin.so") == "in_first"


@pytest.mark.parametrize("capabilities", [
    pytest.param(["SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE"], id="with map_files"),
    pytest.param(["PERFMON", "SYS_PTRACE"], id="without", marks=pytest.mark.unprivileged)])
def test_names_where_seccomp_refuses_setns(prof, container, workload, capabilities):
    target = container({"/app/spin": workload("spin", "-static", "-DHOT=in_one")})
    spin = target.gated("/app/spin", 200)
    # The recorder's own root has another program at that path.
    decoy = workload("spin", "-static", "-DHOT=in_two")
    sidecar = container({"/prof": prof.path, "/app/spin": decoy}, capabilities=capabilities,
                        namespaces=without("pid"),
                        linux={"seccomp": refusing("setns", "unshare")})
    recording = sidecar.root / "work/prof.data"

    recorder = sidecar.start("/prof", "-p", target.pid())
    recorder.wait_for(recording.exists, "prof samples")
    spin.work()
    recorder.stop()

    assert prof.report(recording).hottest() == "in_one"


@pytest.mark.root
@pytest.mark.parametrize("attach", [False, True], ids=["started by prof", "already running"])
def test_chroot(prof, workload, processes, tmp_path, attach):
    path = shutil.copy(workload("spin", "-static", "-DHOT=on_host"), tmp_path / "server")
    copy_files({str(path): workload("spin", "-static", "-DHOT=in_one")}, tmp_path / "jail")
    command = ["chroot", "jail", path, 200]

    report = prof.follow(processes.gated(*command)) if attach else prof.record_held(*command)

    assert report.hottest() == "in_one"


def test_upper_layer_on_tmpfs(prof, container, cgroup, spin_image, workload):
    box = container(spin_image, upper_on_tmpfs=True, parent=cgroup.name)
    shutil.copy(workload("spin", "-static", "-DHOT=in_one"), box.root / "written")
    recorder = prof.start("-G", cgroup.name)
    spin = box.held("/spin", 100)
    written = box.hold_another("/written", 100)
    prof.wait_until_written(recorder, lambda report: report.has_named(box, "in_one"))
    written.finish()
    prof.outlive(recorder, box, spin, "hot")
    recorder.stop()

    report = prof.report()
    assert report.hottest(comm=box.name, dso="spin") == "hot"
    assert report.hottest(comm=box.name, dso="written") == "in_one"


def test_short_runs_in_a_lasting_container_are_named_with_stacks(prof, container, workload):
    shell = Path("/bin/sh")
    box = container({"/shares": workload("shares", "-static"), "/bin/sh": shell,
                     **libraries_of(shell)})
    script = """unset WORKLOAD_GATE; echo ready; read line
        n=0; while [ $((n += 1)) -le 20 ]; do /shares 10 0 0; done
        echo ready; read line; exit 0"""

    prof.follow(box.gated("/bin/sh", "-c", script), "-G", box.cgroup,
                "-e", "page-faults:u", "-c", 1, "--call-graph", "dwarf,1024")

    assert list(prof.report().counts("pid", sym="first").values()) == [10] * 20
    assert {stack[-2] for stack in prof.folded() if stack[-1] == "first"} == {"main"}
