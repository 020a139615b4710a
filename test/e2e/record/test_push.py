"""--push, against a stand-in for Pyroscope. The queue's logic has unit tests with a fake clock."""

import base64
import os
import re
import signal
import socket
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.container import kubernetes
from harness.exports import pprof_counts
from harness.process import TIMEOUT, open_files, wait_until
from harness.prof import COUNT_FAULTS
from harness.pyroscope import RATE_LIMITED, Reply, Store

SECRET = "s3cr3t-of-the-store"
BASIC = "Basic " + base64.b64encode(f"4711:{SECRET}".encode()).decode()
ROTATING = ("--rotate", 1, "-o", "rotation")


@pytest.fixture
def store(tmp_path, cleanup):
    return lambda *args, **options: Store(tmp_path, cleanup, *args, **options)


@pytest.fixture
def push_once(prof, workload):
    """Pushes one short period, and gives what prof said."""
    return lambda url, *options: prof.run(*COUNT_FAULTS, *ROTATING, "--push", url, *options,
                                          workload("shares", "-static"), 10, 0, 0).stderr


@pytest.fixture
def start_faulting(prof, processes, workload):
    """Records runs of 100 faults in `first`, until finish_faulting. Only the newest file stays."""
    loop = (f'n=0; until [ -e done ]; do {workload("shares", "-static")} 100 0 0; sleep 0.05; '
            'n=$((n+1)); done; echo $n')
    return lambda url: processes.start(prof.path, *COUNT_FAULTS, *ROTATING, "--keep", 1, "--push",
                                       url, "sh", "-c", loop)


def finish_faulting(recorder, tmp_path):
    """Gives the number of faults, and what prof said."""
    (tmp_path / "done").touch()
    result = recorder.finish()
    return 100 * int(result.stdout), result.stderr


def counts_of(profiles):
    return sum((profile.counts() for profile in profiles), Counter())


def sender_of(recorder):
    def find():
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        return [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "prof-push\n"]

    recorder.wait_for(find, "the sender runs")
    return int(find()[0])


def periods_begun(tmp_path):
    """Gives a function that counts the files that it has seen."""
    seen = set()
    return lambda: seen.update(tmp_path.glob("rotation/*.prof")) or len(seen)


def test_each_container_arrives_with_its_labels_and_its_counts(prof, processes, container, cgroup,
                                                               spin_image, store, tmp_path):
    target = store()
    cart, hostile = (container(spin_image, parent=cgroup.name) for _ in range(2))
    cart.config["annotations"] = kubernetes("shop", "cart-7d9f", "app", "example.com/cart:1.2")
    hostile.config["annotations"] = kubernetes("a b", "p", "x,team=red}{\n&é#%41", "{" * 200)
    held = [box.gated("/spin", 150) for box in (cart, hostile)]
    recorder = processes.start(prof.path, "-G", cgroup.name, "--rotate", "1h", "-o", "rotation",
                               "--push", target.url, "--label", "zone=eu 1")
    recorder.wait_for(lambda: list(tmp_path.glob("rotation/*.prof")), "it records")
    for running in held:
        running.work()

    said = recorder.stop(signal.SIGTERM).stderr

    odd, plain = sorted(target.profiles(), key=lambda profile: profile.labels["namespace"])
    common = {"host": socket.gethostname(), "zone": "eu 1"}
    assert plain.labels == {**common, "service_name": "shop/app", "namespace": "shop",
                            "pod": "cart-7d9f", "container": "app", "image": "example.com/cart:1.2"}
    assert odd.labels["container"] == r"x\x2cteam=red\x7d\x7b\x0a&é#%41"
    assert set(odd.labels) == set(plain.labels)
    report = prof.report("rotation", sort="container,sym")
    assert plain.counts()["hot"] == report.samples(container="shop/cart-7d9f/app", sym="hot") > 0
    assert counts_of([odd, plain]).total() == report.samples()
    assert plain.type == "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
    assert plain.main_file == "/spin"
    assert "--push: profiles sent 2, dropped 0; periods missed 0\n" in said


def test_a_store_that_is_down_then_limits_then_is_slow_loses_nothing(start_faulting, store,
                                                                     tmp_path):
    replies = [Reply(429, fields=(("Retry-After", "1"),))]
    target = store(lambda _: replies.pop() if replies else time.sleep(0.1), up=False)
    recorder, begun = start_faulting(target.url), periods_begun(tmp_path)
    recorder.wait_for(lambda: begun() >= 3, "two periods have ended")
    target.come_up()

    faults, said = finish_faulting(recorder, tmp_path)

    assert counts_of(target.profiles())["first"] == faults
    assert target.requests[1].time - target.requests[0].time >= 1
    assert said.count("will try again") == said.count("Connection refused") == 1
    assert "works again" in said and "dropped 0; periods missed 0" in said
    assert "lost" not in said


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["down", "429", "slow"])
def test_a_minute_of_trouble_loses_nothing(start_faulting, store, tmp_path, trouble):
    is_over = threading.Event()

    def obstacle(_):
        is_over.wait(20 if trouble == "slow" else 0)
        return Reply(429) if trouble == "429" and not is_over.is_set() else None

    target = store(obstacle, up=trouble != "down")
    recorder = start_faulting(target.url)
    time.sleep(61)
    tries = len(target.requests)
    is_over.set()
    if trouble == "down":
        target.come_up()
    recorder.wait_for(lambda: len(target.accepted) > 60, "the queue is sent")

    faults, said = finish_faulting(recorder, tmp_path)

    assert counts_of(target.profiles())["first"] == faults
    assert tries < 20 and len(said.splitlines()) <= 4 and "lost" not in said


@pytest.mark.slow
def test_a_stop_does_not_wait_long_for_a_silent_store(start_faulting, store, tmp_path, cleanup):
    is_over = threading.Event()
    target = store(lambda _: is_over.wait(TIMEOUT) and None)
    cleanup.callback(is_over.set)
    recorder = start_faulting(target.url)
    recorder.wait_for(lambda: target.requests, "a request hangs")
    stopped_at = time.monotonic()

    _, said = finish_faulting(recorder, tmp_path)

    assert time.monotonic() - stopped_at < 30
    assert re.search("sent 0, dropped 1; periods missed [1-9]", said)


def test_a_rate_limit_behind_status_422_is_tried_again(push_once, store):
    replies = [Reply(422, RATE_LIMITED)]
    target = store(lambda _: replies.pop() if replies else None)
    assert "push rate limit" in push_once(target.url)
    assert len(target.accepted) == 1


def test_a_refusal_is_said_as_text_and_not_tried_again(push_once, store):
    target = store(lambda _: Reply(400, b"too \x1b[2Jlong\xff" + b"!" * 99_999))
    said = push_once(target.url + "/behind/proxy/")
    assert [request.path for request in target.requests] == ["/behind/proxy/ingest"]
    assert r"status 400, too \x1b[2Jlong\xff" in said and len(said) < 1000
    assert "sent 0, dropped 1;" in said


@pytest.mark.parametrize("saved, field", [
    (f"4711:{SECRET}\n", BASIC), (f"\ufeff4711:{SECRET}\r\n\r\n", BASIC), (BASIC, BASIC),
    ("a:é", "Basic YTrDqQ=="), ("a:bcd", "Basic YTpiY2Q="),
    (f" {SECRET} \n", f"Bearer {SECRET}"), (f"Bearer {SECRET}\n", f"Bearer {SECRET}")])
def test_credentials_come_from_a_file_as_it_was_saved(push_once, store, monkeypatch, tmp_path,
                                                      saved, field):
    target = store()
    (tmp_path / "auth").write_bytes(saved.encode())
    monkeypatch.setenv("PROF_PUSH_AUTH_FILE", "auth")
    monkeypatch.setenv("PROF_PUSH_TENANT", "team-a")
    push_once(target.url + "/ingest")
    (request,) = target.accepted
    assert request.fields["Authorization"] == field and request.fields["X-Scope-OrgID"] == "team-a"
    assert request.path == "/ingest"


@pytest.mark.parametrize("saved", [b"", f"{SECRET}\r\nX-Other: 1".encode(),
                                   SECRET.encode("utf-16")], ids=["empty", "lines", "utf-16"])
def test_credentials_that_are_not_one_line_are_refused(prof, store, monkeypatch, tmp_path, saved):
    (tmp_path / "auth").write_bytes(saved)
    monkeypatch.setenv("PROF_PUSH_AUTH_FILE", "auth")
    line = prof.error(*ROTATING, "--push", store().url, "true")
    assert "PROF_PUSH_AUTH_FILE" in line and SECRET not in line


def test_credentials_reach_only_the_store(prof, store, monkeypatch):
    elsewhere = store()
    target = store(lambda request: Reply(307, request.fields["Authorization"].encode(),
                                         (("Location", elsewhere.url + "/ingest"),)))
    monkeypatch.setenv("PROF_PUSH_AUTH", SECRET)
    monkeypatch.setenv("PROF_PUSH_URL", target.url)

    result = prof.run(*COUNT_FAULTS, *ROTATING, "env")

    assert target.requests[0].fields["Authorization"] == f"Bearer {SECRET}"
    assert "status 307" in result.stderr and not elsewhere.requests + elsewhere.faults
    assert "PROF_PUSH_URL" in result.stdout and SECRET not in result.stdout + result.stderr


def test_an_empty_variable_pushes_nothing(prof, monkeypatch):
    monkeypatch.setenv("PROF_PUSH_URL", "")
    monkeypatch.setenv("PROF_PUSH_AUTH_FILE", "missing")
    assert "push" not in prof.run(*ROTATING, "true").stderr


def test_the_sender_holds_nothing_and_its_death_ends_no_recording(prof, start_faulting, store,
                                                                  tmp_path):
    recorder = start_faulting(store().url)
    sender = sender_of(recorder)
    recorder.wait_for(periods_begun(tmp_path), "it records")
    status = dict(re.findall(r"(\w+):\t(.*)", Path(f"/proc/{sender}/status").read_text()))
    sets = ["CapInh", "CapPrm", "CapEff", "CapAmb", *["CapBnd"] * (os.geteuid() == 0)]
    assert {int(status[name], 16) for name in sets} == {0} and status["NoNewPrivs"] == "1"
    assert os.getpriority(os.PRIO_PROCESS, sender) > 0
    assert not [name for name in open_files(sender) if "perf_event" in name]

    os.kill(sender, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{sender}").exists(), "prof has seen it")

    assert finish_faulting(recorder, tmp_path)[1].count("the sender died") == 1
    assert prof.report("rotation").recording["complete"]


def test_the_sender_dies_with_prof(start_faulting, store, tmp_path):
    recorder = start_faulting(store(up=False).url)
    sender = sender_of(recorder)
    os.kill(sender, signal.SIGSTOP)
    (tmp_path / "done").touch()
    # The sender has stderr too, so this returns only once it has ended.
    recorder.stop(signal.SIGKILL, status=-signal.SIGKILL)


@pytest.mark.slow
def test_python_has_the_names_of_an_export(prof, store, tmp_path):
    target = store()
    script = "def busy():\n    for _ in range(30_000_000): pass\nbusy()"
    prof.run("--rotate", "1h", "-o", "rotation", "--push", target.url, "/usr/bin/python3", "-c",
             script)
    prof.run("export", "--format", "pprof", "-o", "exported", "--buildid-dir", "none", "rotation")

    pushed = counts_of(target.profiles())

    assert pushed["busy"] == pprof_counts(tmp_path / "exported")["busy"] > 0


@pytest.mark.root
def test_waits_are_a_type_of_their_own(prof, store):
    target = store()
    prof.run("--rotate", "1h", "-o", "rotation", "--push", target.url, "--off-cpu", "sleep", 0.1)
    weights = {profile.type: profile.weight for profile in target.profiles()}
    assert weights["waiting:waiting:nanoseconds:waiting:nanoseconds"] > 90e6


@pytest.mark.parametrize("options, advice", [
    ("--push http://STORE", "--rotate"),
    ("--rotate 1 --label a=b", "--push"),
    ("--rotate 1 --push https://STORE", "Alloy"),
    (f"--rotate 1 --push http://me:{SECRET}@STORE", "PROF_PUSH_AUTH_FILE"),
    (f"--rotate 1 --push http://STORE/?key={SECRET}", "takes a URL"),
    ("--rotate 1 --push=", "takes a URL"),
    ("--rotate 1 --push http://STORE --label a=b,c=d", "a=b,c=d")])
def test_wrong_usage(prof, store, tmp_path, options, advice):
    words = options.replace("STORE", store(up=False).url.removeprefix("http://")).split()
    line = prof.error(*words, "-o", "rotation", "true", status=2)
    assert advice in line and SECRET not in line
    assert not list(tmp_path.iterdir())
