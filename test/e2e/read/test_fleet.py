"""Directories, --since and --until, and recordings of many nodes."""

import gzip
import json
import os
import re
import time

import pytest

from harness.synthetic import START, Node, chunk, varint


def stamp(seconds):
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(seconds))


def rotated(directory, begin, content):
    directory.mkdir(exist_ok=True)
    path = directory / f"node-{stamp(begin)}.prof"
    path.write_bytes(content)
    os.utime(path, (begin + 60, begin + 60))
    return path


def write_minutes(directory, start):
    for minute in range(5):
        node = Node([f"minute{minute}"] * 600, frequency=10, begin=start + 60 * minute)
        rotated(directory, node.begin, node.encode())
    return directory


@pytest.fixture
def folder(tmp_path):
    return write_minutes(tmp_path / "folder", START)


@pytest.fixture
def fleet(tmp_path):
    """Three nodes that used 1, 2 and 1 s of CPU time, and measured it in three ways."""
    directory = tmp_path / "fleet"
    directory.mkdir()
    for node in (Node(["f"] * 1000, "a", frequency=1000),
                 Node(["g"] * 200, "b", "shop:2", "cycles", hertz=2 * 10**9),
                 Node(["h"] * 500, "c", "shop:2", "cycles", 500, hertz=5 * 10**9)):
        (directory / node.host).write_bytes(node.encode())
    return directory


def percents(prof, key, *args):
    return {row[key]: round(row["percent"]) for row in prof.report(*args, sort=key).rows}


def test_a_directory_gives_its_recordings_and_nothing_else(prof, folder):
    stray = Node(["stray"]).encode()
    for name in (".hidden", "out.old"):
        (folder / name).write_bytes(stray)
    (folder / "notes.txt").write_text("main;work 5\n")
    (folder / "just-begun.prof").touch()
    (folder / "deleted.prof").symlink_to("gone")
    (folder / "inner").mkdir()
    os.mkfifo(folder / "pipe")
    (folder / "zipped.gz").write_bytes(gzip.compress(Node(["zipped"]).encode()))
    report = prof.report(folder)
    assert report.counts() == {"zipped": 1, **{f"minute{at}": 600 for at in range(5)}}
    assert report.recording["complete"]

    (folder / "open.prof").write_bytes(stray[:-10])
    report = prof.report(folder)
    assert report.samples(sym="stray") == 1 and not report.recording["complete"]
    assert "holds no recording" in prof.error("report", folder / "inner")


def test_a_directory_reads_as_its_files_do_one_by_one(prof, folder):
    """All but the first are inflated ahead, unless they are damaged or cut."""
    _, damaged, cut, *_ = paths = sorted(folder.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-40] + b"?" + damaged.read_bytes()[-39:])
    cut.write_bytes(cut.read_bytes()[:-10])
    whole, single = prof.report(folder), prof.report(*paths)

    assert (whole.rows, whole.notes) == (single.rows, single.notes)
    assert (whole.samples(), len(whole.notes)) == (2400, 2)


@pytest.mark.parametrize("since, until", [
    ("2023-11-15 03:01:30", "03:02:10"), ("03:01:30", "2023-11-15T03:02:10Z"),
    ("2023-11-15T04:01:30.000+01:00", "2023-11-14T21:32:10-0530"),
    ("20231115T030130Z", "04:02:10+01"), ("2023-11-15 03:01:30 UTC", "22:02:10 -05:00")])
def test_the_header_describes_the_chosen_time(prof, folder, monkeypatch, since, until):
    monkeypatch.setenv("TZ", "JST-9")
    options = (folder, "--since", since, "--until", until)
    report = prof.report(*options)
    assert report.counts() == {"minute1": 300, "minute2": 100}
    assert (report.recording["seconds"], report.recording["samples"]) == (40, 400)
    assert report.container("app")["cores"] == 1
    assert re.search(r"03:01:30 UTC  40.0 s .* 1.0 cores busy", prof.run("report", *options).stdout)
    assert prof.folded(*options).total() == 400


def test_times_without_a_date_are_the_latest(prof, tmp_path):
    start = int(time.time()) // 60 * 60 - 3600
    folder = write_minutes(tmp_path / "folder", start)
    third = time.strftime("%H:%M", time.gmtime(start + 180))
    assert set(prof.report(folder, "--since", third).counts()) == {"minute3", "minute4"}
    assert prof.report(folder, "--until", third).samples() == 1800
    assert prof.report(folder, "--since", "2h", "--until", "10m").samples() == 3000
    assert re.search("nothing was recorded since .* UTC",
                     prof.error("report", folder, "--since", "10m"))


@pytest.mark.parametrize("text", ["", "noon", "24:00", "03:60", "03:", "2023-02-30", "2023-00-01",
                                  "2023-11-15T", "03:02 CET", "9999-01-01", "03:02:01:00"])
def test_what_is_no_time(prof, folder, text):
    assert "is not a time" in prof.error("report", folder, "--since", text, status=2)


def test_files_outside_are_not_decoded(prof, folder):
    for begin in (START - 600, START + 600):
        rotated(folder, begin, chunk(1, 0, varint(99)))
    assert "version 99" in prof.error("report", folder)
    assert prof.report(folder, "--since", "2023-11-15 03:00", "--until", "03:05").samples() == 3000
    assert "until 2023-11-15 00:00" in prof.error("report", folder, "--until", "20231115")


@pytest.mark.parametrize("padding", [0, 200_000])
def test_nor_are_copies_that_lost_their_modification_time(prof, folder, padding):
    """Each has a part that prof would refuse. The last span says when the file ends."""
    refused = chunk(1, 0, varint(99)) + bytes(padding)
    early = rotated(folder, START - 600, Node(["early"], begin=START - 600).encode() + refused)
    other = Node(["long"] * 1300, "other", frequency=1, begin=START - 1200)
    rotated(folder, other.begin, other.encode())
    for path in folder.iterdir():
        path.touch()

    counts = prof.report(folder, "--since", "2023-11-15 03:01", "--until", "03:02").counts()
    assert counts == {"minute1": 600, "long": 40}
    assert early.name in prof.error("report", folder, "--since", "2023-11-15 02:50")


def test_a_rotated_file_counts_from_its_own_start(prof, folder):
    last = max(folder.iterdir())
    assert "03:04:00 UTC" in prof.run("report", last).stdout
    assert prof.report(last, "--time", "0,2").samples() == 20


def test_nodes_add_up_by_cpu_time(prof, fleet, tmp_path):
    assert percents(prof, "host", fleet) == {"a": 25, "b": 50, "c": 25}
    assert percents(prof, "image", fleet) == {"shop:1": 25, "shop:2": 75}
    assert percents(prof, "host", fleet / "b", fleet / "c") == {"b": 67, "c": 33}
    assert percents(prof, "host", fleet, "-e", "cycles") == {"b": 44, "c": 56}
    assert {stack[-1]: count for stack, count in prof.folded(fleet).items()} == {
        "f": 1000, "g": 2000, "h": 1000}
    rows = json.loads(prof.run("diff", "--json", fleet / "a", fleet).stdout)["rows"]
    assert {row["sym"]: row["new"] for row in rows} == {"f": 25, "g": 50, "h": 25}
    scope = json.loads(prof.run("export", "--format", "speedscope", fleet).stdout)
    assert sum(sum(thread["weights"]) for thread in scope["profiles"]) == 4 * 10**9
    prof.run("flame", fleet, "-o", "out.svg")
    assert re.search(r">g \(.*50\.0+%", (tmp_path / "out.svg").read_text())


def test_joined_repeated_and_merged_recordings_count_once(prof, fleet, tmp_path):
    (tmp_path / "joined").write_bytes(b"".join(path.read_bytes() for path in fleet.iterdir()))
    prof.run("merge", "-o", "out", fleet)
    for name in ("joined", "out"):
        assert percents(prof, "host", name) == {"a": 25, "b": 50, "c": 25}
    prof.run("merge", "-o", "out", "out", fleet / "a", fleet / "a")
    assert prof.report("out").counts() == {"f": 1000, "g": 200, "h": 500}
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_merge_filters_and_keeps_incompleteness(prof, processes, fleet, tmp_path):
    prof.run("merge", "-o", "out", fleet, "-e", "cycles", "-S", "f,g", "--time", "0.5,1")
    report = prof.report("out")
    assert report.counts() == {"g": 50}
    assert (report.recording["event"], report.recording["seconds"]) == ("cpu-time", 0.5)
    assert report.recording["complete"]

    (tmp_path / "cut").write_bytes((fleet / "a").read_bytes()[:-10])
    processes.run("sh", "-c", f"{prof.path} merge -o - cut out > piped")
    report = prof.report("piped")
    assert report.samples() == 1050 and not report.recording["complete"]
    assert any(note.startswith("cut is incomplete") for note in report.notes)
    prof.error("merge", fleet, status=2)


def test_merge_converts_perf_data(prof, processes, workload):
    processes.run("perf", "record", "-N", "-e", "cpu-clock:u", "-g", "-o", "perf.data",
                  workload("spin"), 100)
    prof.run("merge", "-o", "out", "perf.data")
    assert prof.folded("out") == prof.folded("perf.data")
    assert prof.report("out").hottest() == "hot"


@pytest.mark.slow
def test_a_thousand_recordings_give_exact_totals(prof, tmp_path):
    functions = ["f"] * 7000 + ["g"] * 3000
    samples = Node(functions).samples()
    (tmp_path / "fleet").mkdir()
    for at in range(1000):
        (tmp_path / "fleet" / str(at)).write_bytes(Node(functions, f"n{at}").encode(samples))
    prof.run("merge", "-o", "out", "fleet")
    report = prof.report("out", sort="host,sym")
    assert report.counts() == {"f": 7_000_000, "g": 3_000_000}
    assert report.counts("host") == {f"n{at}": 10_000 for at in range(1000)}
