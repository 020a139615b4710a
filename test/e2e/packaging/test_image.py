"""The container image, run by containerd as the DaemonSet describes, and the systemd unit."""

import errno
import hashlib
import io
import json
import os
import re
import secrets
import shutil
import signal
import tarfile

import pytest
import yaml

from harness.build import ROOT, make, output_of
from harness.container import NOBODY, kubernetes, refusing
from harness.containerd import image_of_pod, options_for_pod
from harness.process import unique_name
from harness.prof import BY_CONTAINER, perf_event_paranoid

IMAGE = "build/dist/prof-image.tar"
UNIT = ROOT / "deploy/prof.service"


def daemonset_pod():
    spec = yaml.safe_load((ROOT / "deploy/daemonset.yaml").read_text())["spec"]["template"]["spec"]
    return {**spec, "nodeName": "node-7"}


def capabilities_of(spec):
    return spec["containers"][0]["securityContext"]["capabilities"]["add"]


def files_in(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar}


@pytest.fixture
def record_as(containerd, processes, tmp_path, prof):
    """record_as(SPEC, ACTION) runs the pod while ACTION runs, and reports on what it kept."""
    containerd.import_archive(make(IMAGE))

    def record(spec, action):
        (container,) = spec["containers"]
        node = tmp_path / unique_name()
        recorder = processes.start(*containerd.run_command(
            *options_for_pod(spec, node), image_of_pod(spec), unique_name(), "/prof",
            *container["args"]))
        recorder.wait_for(lambda: list(node.glob("var/lib/prof/node-7-*")), "prof samples")
        action()
        recorder.stop(signal.SIGTERM)
        return prof.report(*node.glob("var/lib/prof/node-7-*"), sort=f"{BY_CONTAINER},cgroup")

    return record


def test_each_image_holds_only_its_binary():
    files = files_in(make(IMAGE).read_bytes())

    def blob(descriptor):
        content = files["blobs/" + descriptor["digest"].replace(":", "/")]
        assert descriptor["digest"] == "sha256:" + hashlib.sha256(content).hexdigest()
        return content

    (index,) = json.loads(files["index.json"])["manifests"]
    found = {}
    for image in json.loads(blob(index))["manifests"]:
        (layer,) = json.loads(blob(image))["layers"]
        found[image["platform"]["architecture"]] = files_in(blob(layer))
    assert found == {arch: {"prof": (ROOT / f"build/dist/prof-linux-{arch}").read_bytes()}
                     for arch in ("amd64", "arm64")}


def test_image_depends_only_on_the_binaries_bytes(tmp_path):
    expected = make(IMAGE).read_bytes()
    copies = [shutil.copyfile(ROOT / f"build/dist/prof-linux-{arch}",
                              tmp_path / f"prof-linux-{arch}") for arch in ("amd64", "arm64")]
    output_of("/usr/bin/python3", ROOT / "scripts/write_image.py", tmp_path / "again.tar",
              image_of_pod(daemonset_pod()), *copies)
    assert (tmp_path / "again.tar").read_bytes() == expected


@pytest.mark.parametrize("name", ["deploy/daemonset.yaml", "deploy/kubectl-prof"])
def test_deployed_image_is_this_version(name):
    assert re.findall(r"\bprof:(\d[\w.]*)", (ROOT / name).read_text()) == [
        (ROOT / "VERSION").read_text().strip()]


@pytest.mark.alone
def test_daemonset_names_a_pod_and_its_hot_function(record_as, containerd, spin_image):
    image, pod, comms = containerd.add_image(spin_image), unique_name(), []
    report = record_as(daemonset_pod(), lambda: comms.append(containerd.held(
        image, secrets.token_hex(32), "/spin", 250,
        annotations=kubernetes("shop", pod, "app", image))))

    assert report.recording["host"] == "node-7" and report.recording["complete"]
    assert report.hottest(comm=comms[0]) == "hot"
    assert set(report.counts("container", comm=comms[0], sym="hot")) == {f"shop/{pod}/app"}


@pytest.mark.alone
@pytest.mark.parametrize("dropped, lost", [
    (None, set()), ("SYS_ADMIN", {"cgroup"}), ("SYS_PTRACE", {"function", "cgroup"}),
    ("DAC_READ_SEARCH", {"function"}), ("SYSLOG", {"kernel"})])
def test_each_capability_is_needed(record_as, container, spin_image, dropped, lost):
    spec = daemonset_pod()
    if dropped:
        capabilities_of(spec).remove(dropped)
    if dropped == "SYS_ADMIN" and perf_event_paranoid() > 2:
        pytest.skip("PERFMON samples nothing while perf_event_paranoid is above 2")
    box = container(spin_image, user=NOBODY)
    os.chown(box.root / "spin", NOBODY, NOBODY)
    (box.root / "spin").chmod(0o700)

    report = record_as(spec, box.gated("/spin", 250).work)

    works = {"function": report.samples(comm=box.comm, sym="hot") > 0,
             "cgroup": f"/{box.cgroup}" in report.counts("cgroup", comm=box.comm),
             "kernel": not any("addresses are hidden" in note for note in report.notes)}
    assert {what for what, does in works.items() if not does} == lost, report.notes


def profile_of_cri_o(capabilities):
    """What CRI-O 1.31 to 1.35 does about perf events. SYS_ADMIN does not count there."""
    profile = refusing("perf_event_open")
    profile["syscalls"][0]["errnoRet"] = errno.ENOSYS
    return None if "PERFMON" in capabilities else profile


@pytest.mark.parametrize("dropped, status", [(None, 0), ("PERFMON", 1)])
def test_perfmon_opens_cri_os_seccomp_profile(prof, container, spin_image, dropped, status):
    granted = [name for name in capabilities_of(daemonset_pod()) if name != dropped]
    pod = container({"/prof": prof.path, **spin_image}, capabilities=granted,
                    linux={"seccomp": profile_of_cri_o(granted)})

    said = pod.run("/prof", "--sampler", "perf", "/spin", 1, status=status).stderr

    assert ("seccomp" in said) == bool(dropped)


@pytest.mark.skipif(perf_event_paranoid() < 0, reason="locked memory is not limited here")
@pytest.mark.parametrize("dropped", [None, "IPC_LOCK"])
def test_ipc_lock_gives_whole_rings_without_an_allowance(prof, container, spin_image, dropped):
    granted = [name for name in capabilities_of(daemonset_pod()) if name != dropped]
    pod = container({"/prof": prof.path, **spin_image}, capabilities=granted,
                    process={"rlimits": [{"type": "RLIMIT_MEMLOCK", "soft": 0, "hard": 0}]})

    # At this rate the rings need more than the allowance, whatever others have left of it.
    said = pod.run("/prof", "-F", 997, "/spin", 1, status=None if dropped else 0).stderr

    assert ("locked memory" in said) == bool(dropped), said


def test_the_daemonsets_privileges_bring_python_functions_and_lines(containerd, processes, prof,
                                                                    tmp_path):
    containerd.import_archive(make(IMAGE))
    spec = daemonset_pod()
    till = processes.gated("setpriv", f"--reuid={NOBODY}", "/usr/bin/python3", "-c",
                           "def price():\n while True: pass\nprint('ready', flush=True)\nprice()")
    recording = tmp_path / "node/var/lib/prof/out"
    recorder = processes.start(*containerd.run_command(
        *options_for_pod(spec, tmp_path / "node"), image_of_pod(spec), unique_name(),
        "/prof", "-p", till.pid, "-o", "/var/lib/prof/out"))

    recorder.wait_for(lambda: recording.exists() and prof.report(
        recording, sort="sym,srcline").samples(sym="price", srcline="<string>:2"), "it has lines")
    recorder.stop(signal.SIGTERM)


def test_unit_has_the_daemonsets_command_and_capabilities():
    settings = dict(re.findall(r"^(\w+)=(.*)", UNIT.read_text(), re.MULTILINE))
    spec = daemonset_pod()
    assert settings["ExecStart"].split() == ["/usr/bin/env", "prof", *spec["containers"][0]["args"]]
    assert settings["CapabilityBoundingSet"].split() == [
        f"CAP_{name}" for name in capabilities_of(spec)]


def test_unit_and_daemonset_have_an_empty_place_for_the_stores_url():
    settings = dict(re.findall(r"^(\w+)=(.*)", UNIT.read_text(), re.MULTILINE))
    assert settings["EnvironmentFile"].startswith("-/")
    assert {"AF_INET", "AF_INET6"} < set(settings["RestrictAddressFamilies"].split())
    variables = {entry.pop("name"): entry for entry in daemonset_pod()["containers"][0]["env"]}
    assert variables["PROF_PUSH_URL"] == {"value": ""}
    assert variables["PROF_PUSH_AUTH"]["valueFrom"]["secretKeyRef"]["optional"]


def test_unit_starts_an_absolute_path_as_systemd_before_239_demands():
    assert re.findall(r"^Exec\w+=(.)", UNIT.read_text(), re.MULTILINE) == ["/"]


def test_systemd_accepts_the_unit(processes):
    assert UNIT.name not in processes.run("systemd-analyze", "verify", "--man=no", UNIT).stderr
