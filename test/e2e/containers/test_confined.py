"""prof inside a container, and under tight limits."""

import pytest

from harness.container import NOBODY, refusing, without
from harness.process import unique_name
from harness.prof import BY_CONTAINER, error_line

PRIVILEGED = ["SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "SYSLOG", "DAC_OVERRIDE", "DAC_READ_SEARCH",
              "IPC_LOCK"]
SYS = {"destination": "/sys", "type": "bind", "source": "/sys", "options": ["rbind", "ro"]}


@pytest.fixture
def image(prof, spin_image):
    return {"/prof": prof.path, **spin_image}


def recording_in(box):
    return box.root / "work/prof.data"


def record_from(prof, box, target):
    """Lets prof in `box` record the machine. The target outlives it: a prof that may not raise its
    priority can come too late for a short life on a loaded machine."""
    def has_samples():
        return prof.report(recording_in(box)).samples(comm=target.comm) >= 50

    target.gated("/spin", 600_000).release()
    recorder = box.start("/prof", "-a")
    recorder.wait_for(recording_in(box).exists, "prof samples")
    recorder.wait_for(has_samples, "it has written the target's samples")
    recorder.stop()
    return prof.report(recording_in(box), sort=BY_CONTAINER)


@pytest.mark.alone
@pytest.mark.parametrize("shared", [("pid",), ("pid", "cgroup")],
                         ids=["own cgroups", "host cgroups"])
def test_privileged_pod_with_host_pids_names_another_container(prof, container, image, spin_image,
                                                               shared):
    target = container(spin_image, linux={"cgroupsPath": f"/{unique_name()}"})
    pod = container(image, capabilities=PRIVILEGED, namespaces=without(*shared),
                    mounts=[SYS])

    report = record_from(prof, pod, target)

    assert set(report.counts("container", comm=target.comm, sym="hot")) == {target.name}


@pytest.mark.alone
@pytest.mark.unprivileged
def test_all_cpus_without_privilege_on_a_read_only_root(prof, container, image, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    out.chmod(0o777)
    volume = {"destination": "/work", "type": "bind", "source": str(out), "options": ["bind"]}
    box = container(image, user=NOBODY, mounts=[volume])
    box.config["root"]["readonly"] = True

    box.run("/prof", "-a", "/spin", 200)

    report = prof.report(out / "prof.data")
    assert report.hottest(comm=box.comm) == "hot"
    assert "[kernel.kallsyms]" not in report.counts("dso")
    assert any("user" in note.lower() for note in report.notes), report.notes


@pytest.mark.alone
@pytest.mark.unprivileged
def test_all_cpus_without_privilege_finds_its_users_running_process(prof, container, image):
    box = container(image, user=NOBODY)
    box.gated("/spin", 60_000).release()

    box.exec("/prof", "-a", "-d", 1)

    assert prof.report(recording_in(box)).hottest(comm=box.comm) == "hot"


@pytest.mark.root
def test_proc_of_another_pid_namespace(prof, processes, spin_image):
    # Without --mount-proc, /proc/2 is some other process than the command, whose pid is 2 or so.
    processes.run("unshare", "--pid", "--fork", prof.path, spin_image["/spin"], 200)
    assert prof.report().hottest() == "hot"


@pytest.mark.unprivileged
def test_64_kib_of_locked_memory(prof, container, image):
    limit = {"type": "RLIMIT_MEMLOCK", "soft": 64 * 1024, "hard": 64 * 1024}
    # A user's programs share one allowance, and other tests record as NOBODY.
    box = container(image, user=NOBODY - 1, process={"rlimits": [limit]})
    box.run("/prof", "/spin", 200)
    assert prof.report(recording_in(box)).hottest() == "hot"


def test_700_threads_with_1024_descriptors(prof, processes, workload, tmp_path):
    crowd = processes.gated(workload("crowd"), 700, 200)
    recorder = processes.start("prlimit", "--nofile=1024:1024", prof.path, "-p", crowd.pid)
    recorder.wait_for((tmp_path / "prof.data").exists, "prof samples")
    crowd.finish()
    recorder.finish()

    assert prof.report().hottest() == "in_last_thread"


@pytest.mark.alone
@pytest.mark.parametrize("syscall", ["bpf", "unshare", "setns", "openat2"])
def test_seccomp_refuses_a_call_that_prof_can_do_without(prof, container, image, workload, syscall):
    target = container({"/spin": workload("spin", "-static", "-DHOT=in_one")})
    pod = container(image, capabilities=PRIVILEGED, namespaces=without("pid"),
                    linux={"seccomp": refusing(syscall)})

    report = record_from(prof, pod, target)

    assert report.hottest(comm=target.comm) == "in_one"
    assert report.has_named(target, "in_one")


def test_seccomp_refusal_names_what_lifts_it(container, image):
    box = container(image, linux={"seccomp": refusing("perf_event_open")})
    line = error_line(box.run("/prof", "--sampler", "perf", "/spin", 1, status=1))
    assert "seccomp" in line and "perf_event_paranoid" not in line
    assert "PERFMON" in line or "unconfined" in line.lower()


def test_check_blames_seccomp(container, image):
    box = container(image, linux={"seccomp": refusing("perf_event_open")})
    said = box.run("/prof", "check", status=None).stdout
    assert "seccomp" in said
    assert "PERFMON" in said or "unconfined" in said.lower()


@pytest.mark.unprivileged
def test_check_names_the_missing_capability(container, image):
    said = container(image, user=NOBODY).run("/prof", "check", status=None).stdout
    assert "perf_event_paranoid" in said and "PERFMON" in said
    assert "unconfined" not in said.lower()


@pytest.mark.root
def test_check_asks_root_for_no_capability(prof):
    said = prof.run("check").stdout
    assert said and "--cap-add" not in said
