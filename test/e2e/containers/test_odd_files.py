"""Whatever a container has where prof looks, prof ends, stays inside, and names the neighbours."""

import ctypes
import functools
import lzma
import os
import shutil
import select
import socket
import stat
import struct
import time
from pathlib import Path

import pytest

from harness.build import build_id, make, output_of
from harness.container import bind, libraries_of
from harness.debug import SplitProgram
from harness.fuse import FuseMount
from harness.poser import Poser
from harness.process import wait_until
from harness.prof import Prof, recorder_of

NODES = {"fifo": stat.S_IFIFO, "device": stat.S_IFCHR, "socket": stat.S_IFSOCK}
ODD_KINDS = [*NODES, "loop", "absolute link", "climbing link"]
DEV_ZERO = os.makedev(1, 5)
IN_OPEN = 0x20
TERABYTE = 1 << 40


def plant(kind, path, outside):
    """The links lead to `outside` for whoever follows them from the host."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if kind in NODES:
        os.mknod(path, NODES[kind] | 0o666, DEV_ZERO)
    else:
        path.symlink_to({"loop": path.name, "absolute link": outside,
                         "climbing link": "../" * 32 + str(outside)}[kind])


@pytest.fixture
def watch_opens(cleanup):
    """watch_opens(PATHS) gives a function that tells whether any of them was opened since."""
    def watch(paths):
        libc = ctypes.CDLL(None)
        events = cleanup.enter_context(open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0))
        for path in paths:
            assert libc.inotify_add_watch(events.fileno(), bytes(path), IN_OPEN) > 0
        return lambda: bool(events.read(4096))
    return watch


@pytest.fixture
def container(container, cgroup):
    """A test's containers are below its cgroup, so that -G follows them all."""
    return functools.partial(container, parent=cgroup.name)


@pytest.fixture
def record_beside(prof, container, cgroup, spin_image):
    """Records while `act` runs, and then a neighbour, which must have its names."""
    def record(box, act):
        neighbour = container(spin_image)
        recorder = prof.start("-G", cgroup.name)
        act()
        neighbour.held("/spin", 100)
        recorder.stop()
        report = prof.report()
        assert report.hottest(comm=neighbour.comm) == "hot"
        return report
    return record


@pytest.mark.parametrize("kind", ODD_KINDS)
def test_odd_file_in_place_of_a_program_and_its_debug_files(
        container, workload, tmp_path, record_beside, watch_opens, kind):
    program = SplitProgram(workload("spin", "-static", "-DHOT=outside"), tmp_path / "split", True)
    box = container({"/app/spin": program.stripped})
    running = box.gated("/app/spin", 100)
    places = [box.root / place for place in (
        "app/spin", "app/spin (deleted)", "app/spin.debug", "app/.debug/spin.debug",
        "usr/lib/debug/app/spin.debug", f"usr/lib/debug/{program.by_id}.debug")]
    for place in places:
        plant(kind, place, program.debug)
    was_opened = watch_opens([program.debug, *(places if kind in NODES else [])])

    report = record_beside(box, running.work)

    assert report.samples(comm=box.comm)
    assert not report.samples(sym="outside")
    assert not was_opened()


@pytest.mark.parametrize("kind", [*ODD_KINDS, "sparse", "plain"])
def test_odd_file_in_place_of_a_jit_map(prof, container, workload, tmp_path, watch_opens, kind):
    box = container({"/jit": workload("jit", "-static")})
    box.start("/jit", "anon", "/work/map", *["outside"] * 200).wait_for(
        lambda: (box.root / "work/map").exists() and (box.root / "work/map").read_text(),
        "the code has an address")
    outside = Path(shutil.copy(box.root / "work/map", tmp_path))
    place = box.root / "tmp/perf-1.map"
    place.parent.mkdir()
    if kind in ODD_KINDS:
        plant(kind, place, outside)
    else:
        shutil.copy(outside, place)
    if kind == "sparse":
        os.truncate(place, TERABYTE)
    was_opened = watch_opens([place if kind in NODES else outside])

    report = prof.record("-p", box.pid(), "-d", "200ms")

    assert report.samples()
    assert bool(report.samples(sym="outside")) == (kind == "plain")
    assert not was_opened()


def jitdump(address, name):
    record = struct.pack("<8xQQQQ", address, address, 16, 0) + name + bytes(17)
    return struct.pack("<III28xIIQ", 0x4A695444, 1, 40, 0, 16 + len(record), 0) + record


@pytest.mark.parametrize("kind", [*ODD_KINDS, "linked /tmp", "plain"])
def test_odd_files_at_a_jitdump_and_where_a_jvm_is_asked(
        prof, container, workload, tmp_path, watch_opens, cleanup, monkeypatch, kind):
    mapped = ["/lib/libjvm.so", "/lib/hsperfdata_root/1", "/lib/jit-1.dump"]
    box = container({"/poser": workload("poser", "-static"), **dict.fromkeys(mapped, os.devnull)})
    poser = Poser(box, *mapped)
    outside = tmp_path / "outside"
    (outside / "hsperfdata_root").mkdir(parents=True)
    (outside / "hsperfdata_root/1").touch()
    (outside / "dump").write_bytes(jitdump(poser.address, b"dumped"))
    monkeypatch.chdir(outside)  # A socket's path has to be short.
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(".java_pid1")
    listener.listen()
    places = {box.root / "lib/jit-1.dump": outside / "dump", **{
        box.root / "tmp" / name: outside / name
        for name in (".attach_pid1", ".java_pid1", "hsperfdata_root/1")}}
    if kind in ODD_KINDS:
        for place, target in places.items():
            plant(kind, place, target)
    elif kind == "plain":
        shutil.copy(outside / "dump", box.root / "lib/jit-1.dump")
    else:
        (box.root / "tmp").symlink_to(outside)
        # Made within a tick of the process's start, the empty dump would count as its own.
        os.utime(box.root / "lib/jit-1.dump", (0, 0))
    was_opened = watch_opens([outside, outside / "hsperfdata_root",
                              *(places if kind in NODES else [])])

    report = poser.record(prof, "--jvm-attach")

    assert bool(report.samples(sym="dumped")) == (kind == "plain")
    assert kind == "plain" or any("a writable /tmp" in note for note in report.notes)
    assert not was_opened() and not select.select([listener], [], [], 0)[0]


def test_debug_file_that_is_cut_and_rewritten_all_the_time(
        container, workload, tmp_path, record_beside):
    program = SplitProgram(workload("spin", "-static", "-DHOT=own"), tmp_path / "split", True)
    copies = [f"/app/spin{number}" for number in range(20)]
    box = container({"/sh": Path(shutil.which("dash")), **libraries_of(Path(shutil.which("dash"))),
                     **dict.fromkeys(copies, program.stripped)})
    content = program.debug.read_bytes()

    def rewrite():
        running = box.start("/sh", "-c", " && ".join(f"{copy} 20" for copy in copies))
        while running.is_running():
            (box.root / "app/spin.debug").write_bytes(content)
            time.sleep(0.001)
        running.finish()

    report = record_beside(box, rewrite)

    names = {name for copy in copies for name in report.counts(comm=box.comm, dso=Path(copy).name)}
    real = set(output_of("nm", "-j", program.full).split())
    assert names and all(name in real or "0x" in name or "@plt" in name for name in names)


@pytest.mark.parametrize("megabytes, is_named", [(1, True), (129, False)])
def test_names_that_inflate_a_thousandfold(
        container, workload, tmp_path, record_beside, megabytes, is_named):
    split = SplitProgram(workload("spin", "-static", "-DHOT=inflated"), tmp_path / "split")
    packed, program = tmp_path / "packed", tmp_path / "bomb"
    padded = split.debug.read_bytes().ljust(megabytes << 20, b"\0")
    packed.write_bytes(lzma.compress(padded, preset=0))
    output_of("objcopy", f"--add-section=.gnu_debugdata={packed}", split.stripped, program)
    box = container({"/bomb": program})

    report = record_beside(box, lambda: box.held("/bomb", 100))

    assert report.samples(comm=box.comm, dso="bomb")
    assert bool(report.samples(sym="inflated")) == is_named


@pytest.mark.parametrize("megabytes, has_lines", [(1, True), (16, False)])
def test_a_section_that_inflates_a_thousandfold(
        prof, container, workload, tmp_path, megabytes, has_lines):
    section, padded, program = (tmp_path / name for name in ("section", "padded", "bomb"))
    plain = workload("spin", "-static", "-g")
    output_of("objcopy", f"--dump-section=.debug_line={section}", plain, padded)
    os.truncate(section, megabytes << 20)
    output_of("objcopy", f"--update-section=.debug_line={section}", plain, padded)
    output_of("objcopy", "--compress-debug-sections=zlib", padded, program)
    box = container({"/bomb": program})

    assert prof.follow(box.gated("/bomb", 100), "--lines", "-p", box.pid()).hottest() == "hot"

    lines = prof.report(sort="sym,srcline").counts("srcline", sym="hot")
    assert any("workload.h:" in str(line) for line in lines) == has_lines


def test_a_claimed_build_id_does_not_name_a_stripped_neighbour(
        prof, container, cgroup, workload, tmp_path):
    victim = SplitProgram(workload("spin", "-static"), tmp_path / "victim")
    forged = workload("spin", "-static", "-DHOT=lie", f"-Wl,--build-id=0x{victim.id}")
    assert build_id(forged) == victim.id
    liar = container({"/spin": forged, f"/usr/lib/debug/{victim.by_id}.debug": forged})
    honest = container({"/spin": victim.stripped})
    recorder = prof.start("-G", cgroup.name)

    liar.held("/spin", 100)
    honest.held("/spin", 100)
    recorder.stop()

    report = prof.report()
    assert report.hottest(comm=liar.comm) == "lie"
    assert report.samples(comm=honest.comm, dso="spin")
    assert not report.samples(comm=honest.comm, sym="lie")


@pytest.fixture
def fuse_box(container, workload, tmp_path, cleanup):
    """A mount with a program, and a container that has it at /mnt and as its debug directory."""
    program = workload("spin", "-static", "-DHOT=served")
    box = container({"/spin": SplitProgram(program, tmp_path / "split").stripped})
    mount = FuseMount(tmp_path / "fuse", program)
    cleanup.callback(mount.close)
    box.config["mounts"] += [bind(mount.path, place, "rw") for place in ("/mnt", "/usr/lib/debug")]
    yield mount, box
    mount.close()  # Before anything that waits for it is killed and awaited.


def test_a_program_on_fuse_is_named(prof, fuse_box):
    _, box = fuse_box

    report = prof.follow(box.gated("/mnt/spin", 300), "-G", box.cgroup)

    assert report.hottest(comm=box.comm) == "served"


@pytest.mark.parametrize("program", ["/mnt/spin", "/spin"], ids=["program", "debug directory"])
@pytest.mark.slow_unless("program")
def test_a_mount_that_never_answers(fuse_box, record_beside, program):
    mount, box = fuse_box
    running = box.gated(program, 100)
    mount.is_silent = True

    def run():
        wait_until(lambda: mount.dropped, "the server is asked")
        running.finish()

    report = record_beside(box, run)

    assert report.samples(comm=box.comm, dso="spin")
    assert any("took too long" in text for text in report.notes), report.notes


def test_no_thread_stays_in_a_container_whose_way_out_was_barred(
        prof, processes, container, spin_image):
    box = container(spin_image)
    running = box.gated("/spin", 100)
    recorder = Prof(make("build/seams/barred_return"), processes).start("-G", box.cgroup)
    threads = Path(f"/proc/{recorder_of(recorder.pid)}/task")
    running.work()
    # A new mapping has a build-id, so its file is sought by entering the mount namespace.
    box.hold_another("/spin", 100)

    def namespaces():
        return {os.readlink(thread / "ns/mnt") for thread in threads.iterdir()}

    prof.wait_until_written(recorder, lambda report: len(report.counts("pid", sym="hot")) == 2,
                            sort="pid,sym")
    wait_until(lambda: namespaces() == {os.readlink("/proc/self/ns/mnt")}, "all threads are home")
    assert "barred" in recorder.stop().stdout
