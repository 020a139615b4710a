"""Planted causes in real services. The answer must be on the first screen of `prof report`."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

from harness.build import WORKLOADS, need, output_of
from harness.cgroup import directories_of
from harness.servers import LUA_SCRIPT, Pods
from harness.terminal import on_terminal

pytestmark = pytest.mark.root

UNTIL_REMOVED_MS = 600_000
ONE_CPU = str(min(os.sched_getaffinity(0)))


@pytest.fixture
def pods(container, processes, cleanup, cgroup):
    return Pods(container, processes, cleanup, cgroup.name)


@pytest.fixture
def screen(prof, tmp_path):
    def show(*options):
        text = on_terminal([prof.path, "report", *options], cwd=tmp_path)
        print(text)
        assert len(text.splitlines()) < 30 and max(map(len, text.splitlines())) <= 100
        return text
    return show


def findings(report):
    return {(finding["container"], finding["kind"]) for finding in report.findings}


def queued_seconds(pid):
    return sum(int(path.read_text().split()[1])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def record(prof, pods, *options):
    prof.run("-G", pods.parent, "-d", 2, *options)


def test_redis_starved_by_a_neighbour(prof, pods, spin_image, screen):
    redis, address = pods.redis("cache/redis-0/db", cpu={"cpus": ONE_CPU, "shares": 100})
    pods.load_redis(address, "eval", LUA_SCRIPT, 0)
    hog = pods.create("batch/hog-x1/job", spin_image, cpu={"cpus": ONE_CPU, "shares": 10_000})
    hog.gated("/spin", UNTIL_REMOVED_MS).release()
    record(prof, pods, "--off-cpu")

    found = re.search(r"^# ! cache/redis-0/db +waited (\S+) s for a CPU; (of those recorded, )?"
                      "batch/hog-x1/job ran most", screen(), re.M)
    assert found and 1 < float(found[1]) < 8
    assert ("cache/redis-0/db", "starved") in findings(prof.report())
    assert re.search(r"^ +~?\d\.\d+ s +cpu .* cache/redis-0/db", screen("--off-cpu"), re.M)


def test_queue_agrees_with_schedstat(prof, pods, spin_image):
    """The two readings enclose the recording, so they bound its figure from both sides."""
    boxes = [pods.create(f"batch/hog-{number}/job", spin_image, cpu={"cpus": ONE_CPU})
             for number in range(3)]
    for box in boxes:
        box.gated("/spin", UNTIL_REMOVED_MS).release()
    pid = boxes[0].pid()
    began, before = time.monotonic(), queued_seconds(pid)
    record(prof, pods)
    waited, elapsed = queued_seconds(pid) - before, time.monotonic() - began

    report = prof.report()
    seconds = report.recording["seconds"]
    recorded = report.container("batch/hog-0/job")["queue"] / 100 * seconds
    assert 0.9 * (waited - (elapsed - seconds)) < recorded < 1.1 * waited


def set_quota(name, quota, period):
    for directory in directories_of(name):
        if (directory / "cpu.max").exists():
            (directory / "cpu.max").write_text(f"{quota} {period}")
        elif (directory / "cpu.cfs_quota_us").exists():
            (directory / "cpu.cfs_period_us").write_text(str(period))
            (directory / "cpu.cfs_quota_us").write_text(str(quota))


def test_quota_on_the_pod(prof, pods, cgroup, spin_image, screen):
    pod = cgroup.child("pod0b9c7d6e-1111-2222-3333-444455556666")
    cart = pods.create("shop/cart-7d9f/app", spin_image, parent=pod.name)
    running = cart.gated("/spin", UNTIL_REMOVED_MS)
    set_quota(pod.name, 5_000, 100_000)
    running.release()
    record(prof, pods)

    assert re.search(r"^# ! shop/cart-7d9f/app +throttled in \d+% of periods \(\d\.\d s\) by its "
                     r"pod's limit of 0\.05 cores$", screen(), re.M)
    report = prof.report()
    summary = report.container("shop/cart-7d9f/app")
    assert (summary["limit"], summary["limit_source"]) == (0.05, "pod")
    assert summary["throttled"] > 50 and 0.5 < summary["throttled_seconds"] < 4.5
    assert findings(report) == {("shop/cart-7d9f/app", "throttled")}


def test_stripped_nginx_and_redis(prof, pods, screen):
    pods.busy_nginx("edge/nginx-1/web")
    pods.load_redis(pods.redis("cache/redis-0/db")[1], "eval", LUA_SCRIPT, 0)
    record(prof, pods)

    text = screen()
    assert re.search(r"^# edge/nginx-1/web +native .* deflate \d\d+% \(libz\.so", text, re.M)
    assert re.search(r"^# cache/redis-0/db +native .* evalGenericCommand \d\d+%$", text, re.M)
    assert re.search(r" libz\.so\S* +\[\.\] 0x[0-9a-f]+ under deflate$", text, re.M)
    report = prof.report()
    assert [report.container(name)["where"] for name in ("edge/nginx-1/web", "cache/redis-0/db")
            ] == ["deflate", "evalGenericCommand"]


def first_wait(text, reason):
    """The longest wait and the place, of the first row that has this reason."""
    found = re.search(rf"^#? +\d+\.\d+ s +{reason} +(\d+\.\d+) s +\d+ +(.*)$", text, re.M)
    assert found
    return float(found[1]), found[2]


def test_postgres_row_lock(prof, pods, processes, screen):
    _, psql = pods.postgres("shop/orders-0/db")
    processes.run(*psql, "-c", "create table stock as select 1 as left_over")
    update = "update stock set left_over = left_over - 1"

    def has_backend_in(event):
        return processes.run(*psql, "-c", "select 1 from pg_stat_activity where wait_event = "
                             f"'{event}'").stdout

    holder = processes.start(*psql, "-c", f"begin; {update}; select pg_sleep(600)")
    holder.wait_for(lambda: has_backend_in("PgSleep"), "the row is locked")
    recorder = prof.start("-G", pods.parent, "--off-cpu")
    processes.start(*psql, "-c", update).wait_for(lambda: has_backend_in("transactionid"),
                                                  "the second update waits")
    time.sleep(1)
    recorder.stop()

    for text in screen(), screen("--off-cpu"):
        longest, place = first_wait(text, "lock")
        assert longest >= 1 and "heap_update" in place and "epoll" not in place


def test_contended_java_monitor(prof, pods, tmp_path, screen):
    output_of("javac", "-d", tmp_path, WORKLOADS / "Ledger.java")
    box = pods.create("shop/ledger-0/app", {"/Ledger.class": tmp_path / "Ledger.class"})
    box.gated(need("java").resolve(), "-cp", "/", "Ledger")
    record(prof, pods, "--off-cpu")

    for text in screen(), screen("--off-cpu"):
        longest, place = first_wait(text, "lock")
        assert longest >= 0.04 and "Ledger.post" in place and "futex" not in text.split("Over")[0]
    assert prof.report().container("shop/ledger-0/app")["lang"] == "java"


def test_fsync(prof, pods, cleanup, screen):
    """The tests' own directory may be in memory, where fsync never waits."""
    disk = Path("/var/tmp") / pods.parent
    disk.mkdir()
    cleanup.callback(shutil.rmtree, disk)
    if output_of("stat", "-f", "-c", "%T", disk).strip() in ("tmpfs", "ramfs"):
        pytest.skip("needs a disk below /var/tmp")
    script = ("import os\ndef save_order(file):\n os.pwrite(file, bytes(2**20), 0)\n"
              " os.fsync(file)\nfile = os.open('/run/orders', os.O_WRONLY | os.O_CREAT)\n"
              "print('ready', flush=True)\nwhile True: save_order(file)")
    pods.create("shop/journal-0/app", {}, disk).gated("/usr/bin/python3", "-c", script)
    record(prof, pods, "--off-cpu")

    longest, place = first_wait(screen("--off-cpu"), "disk")
    assert longest > 0 and "save_order" in place


def test_deadlock_from_before_the_recording(prof, pods, workload, screen):
    bank = pods.create("shop/bank-0/app", {"/stuck": workload("stuck", "-static")})
    running = bank.gated("/stuck", "deadlock")
    tasks = Path(f"/proc/{bank.pid()}/task")
    running.wait_for(lambda: all(") S " in path.read_text(errors="replace")
                                 for path in tasks.glob("*/stat")), "all threads sleep")
    record(prof, pods, "--off-cpu")

    for text in screen(), screen("--off-cpu"):
        assert re.search(r" s +lock +[12]\.\d+ s +1 .*take_both ← transfer$", text, re.M)
        assert re.search(r" s +lock +[12]\.\d+ s +1 .*take_both ← audit$", text, re.M)
        assert "record with" not in text


def test_memory_that_grows(prof, pods, workload, screen):
    leaky = pods.create("shop/leaky-2/app", {"/leak": workload("leak", "-static")})
    leaky.gated("/leak", 80).release()
    record(prof, pods)

    assert re.search(r"^# ! shop/leaky-2/app +memory grows by \d+\.\d MB/s", screen(), re.M)
    assert prof.report().container("shop/leaky-2/app")["rss_growth"] == pytest.approx(
        80 * 1024 * 100, rel=0.2)


@pytest.mark.alone
@pytest.mark.parametrize("is_busy", [False, True], ids=["idle", "busy"])
@pytest.mark.slow_unless("busy")
def test_healthy_node_has_no_finding(prof, pods, spin_image, is_busy):
    """Strangers on the machine can really starve the busy one, and schedstat then says so."""
    pods.redis("cache/redis-0/db")
    worker = pods.create("batch/worker-0/job", spin_image,
                         cpu={"quota": 200_000, "period": 100_000})
    running = worker.gated("/spin", UNTIL_REMOVED_MS)
    if is_busy:
        running.release()
    before = queued_seconds(worker.pid())
    prof.run("-a", "--no-languages", "-d", 2)
    was_starved = queued_seconds(worker.pid()) - before > 0.45

    ours = {found for found in findings(prof.report())
            if found[0] in ("cache/redis-0/db", "batch/worker-0/job")}
    assert ours <= ({("batch/worker-0/job", "starved")} if was_starved else set())
