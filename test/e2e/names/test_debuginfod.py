"""Readers fetch what the samples lack from debuginfod servers, and survive any server."""

import itertools
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from harness.build import build_id, need, output_of
from harness.container import libraries_of
from harness.debug import SplitProgram, files_below
from harness.debuginfod import (
    NOT_FOUND, OK, ScriptedServer, redirect, refusing_url, self_signed, serving, with_elfutils,
    with_length)
from harness.prof import COUNT_FAULTS, Prof, Report
from harness.terminal import on_terminal

SYSTEM = Path("/usr/lib/debug")
MISSES = ".debug/.build-id-misses"
# It would retitle a terminal.
SERVERS_TEXT = "\033]0;gotcha\007"


@pytest.fixture(scope="module")
def builds(workload, tmp_path_factory):
    """Two static programs, so that each recording lacks one file. Their code is the same."""
    directory = tmp_path_factory.mktemp("builds")
    return [SplitProgram(workload("spin", "-static", f"-DHOT={name}"), directory / name)
            for name in ("hot", "other")]


@pytest.fixture(scope="module")
def recordings():
    return {}


@pytest.fixture
def recorded(prof, recordings, tmp_path):
    """The recording of a stripped program, made once."""
    def get(program):
        if program not in recordings:
            recordings[program] = tmp_path / f"{program.id}.data"
            prof.run("record", "-o", recordings[program], program.stripped, 100)
        return recordings[program]

    return get


@pytest.fixture
def spin(builds, recorded, tmp_path):
    """It has been recorded into the default file."""
    shutil.copy(recorded(builds[0]), tmp_path / "prof.data")
    return builds[0]


@pytest.fixture
def use(monkeypatch):
    return lambda *urls: monkeypatch.setenv("DEBUGINFOD_URLS", " ".join(urls))


@pytest.fixture
def server(cleanup, use):
    """Starts one, and makes it the only one that prof knows."""
    def start(answer, **options):
        started = ScriptedServer(cleanup, answer, **options)
        use(started.url)
        return started

    return start


def server_notes(report):
    return [note for note in report.notes if "debuginfod" in note.lower()]


def is_named(report):
    assert report.samples(dso="spin")
    return "hot" in report.counts()


def cached(home):
    return {name for name in files_below(home / ".debug") if not name.startswith(".build-id")}


def in_chunks(body):
    chunks = [body[start:start + 70_001] for start in range(0, len(body), 70_001)] + [b""]
    return (b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + b"transfer-encoding:  Chunked \r\n\r\n" +
            b"".join(b"%X;a=b\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks))


def until_closed(body):
    return b"HTTP/1.0 200 OK\n\n" + body


@pytest.mark.parametrize("frame, host, url", [
    (with_length, "127.0.0.1", "http://localhost:{}/some/prefix/"),
    (in_chunks, "::1", "HTTP://[::1]:{}/some/prefix"),
    (until_closed, "127.0.0.1", "127.0.0.1:{}/some/prefix")])
def test_a_debug_file_is_fetched_once(prof, spin, server, use, tmp_path, frame, host, url):
    running = server(serving("/some/prefix", frame, debuginfo=spin.debug), host=host)
    use(url.format(running.port))
    first = prof.report()
    assert first.hottest() == "hot" and not server_notes(first)
    assert (tmp_path / ".debug" / spin.by_id / "debug").read_bytes() == spin.debug.read_bytes()
    assert prof.report().rows == first.rows
    assert running.kinds(spin.id) == ["debuginfo"]
    assert re.search(rf"\r\nHost: (localhost|\[::1]|127.0.0.1):{running.port}\r\n",
                     running.heads[0])


@pytest.mark.parametrize("command", [
    ("script",), ("flame", "-o", "out.svg"), ("export", "--format", "folded"), ("annotate", "hot"),
    ("diff", "prof.data", "prof.data"), ("buildid-cache", "-l", "--missing", "prof.data")],
    ids=lambda command: command[0])
def test_every_reader_fetches(prof, spin, server, tmp_path, command):
    running = server(serving(debuginfo=spin.debug))
    (tmp_path / ".debug").mkdir()
    assert "debuginfod" not in prof.run(*command).stderr
    assert running.kinds(spin.id) == ["debuginfo"] and len(cached(tmp_path)) == 1


def test_recording_never_fetches(prof, processes, spin, server):
    running = server(serving(debuginfo=spin.debug))
    prof.run("record", "--lines", spin.stripped, 50)
    busy = processes.start(spin.stripped, 60_000)
    for command in (("top", "--stdio", "-d", 0.1), ("threads",),
                    ("record", "-d", 0.1, "--rotate", 1, "--keep", 1, "-o", "store")):
        prof.run(*command, "-p", busy.pid)
    assert not running.heads
    assert is_named(prof.report())


def test_nothing_is_asked_for_that_is_here_or_not_needed(prof, spin, server):
    running = server(serving(debuginfo=spin.debug))
    assert ";hot" in prof.run("export", "--format", "folded", "--inline", "--debug-dir",
                              spin.debug.parent).stdout
    prof.run("buildid-list")
    assert is_named(prof.record(spin.full, 50))
    assert not running.kinds(spin.id)


def test_a_running_containers_debug_file_goes_before_any_server(prof, builds, server, container):
    spin = builds[0]
    running = server(serving(debuginfo=spin.debug))
    box = container({"/spin": spin.stripped, f"{SYSTEM}/{spin.by_id}.debug": spin.debug})
    held = box.gated("/spin", 100)
    recorder = prof.start("-p", box.pid())
    held.work()
    recorder.stop()
    assert prof.report(sort="srcline").counts("srcline").most_common(1)[0][0] != "??:0"
    assert not running.kinds(spin.id)


def test_perf_data_gets_the_program_and_then_its_debug_file(prof, processes, builds, server,
                                                            tmp_path):
    spin = builds[0]
    copy = Path(shutil.copy(spin.stripped, tmp_path))
    processes.run("perf", "record", "-q", "-N", "--no-bpf-event", "--buildid-mmap", "-e",
                  "cpu-clock:u", "-F", 500, "--call-graph", "dwarf,4096", "-o", "perf.data",
                  copy, 100)
    running = server(serving(debuginfo=spin.debug, executable=spin.stripped))
    assert is_named(prof.report("perf.data", "--buildid-dir", "first"))
    assert running.kinds(spin.id) == ["debuginfo"]

    copy.unlink()
    stacks = prof.folded("perf.data")
    assert stacks.most_common(1)[0][0][-4:] == ("main", "outer", "middle", "hot")
    assert running.kinds(spin.id)[1:] == ["executable", "debuginfo"]

    lacking = server(serving(debuginfo=spin.debug))
    assert not is_named(prof.report("perf.data", "--buildid-dir", "third"))
    assert lacking.kinds(spin.id) == ["executable"]


def test_a_miss_is_remembered_for_a_while_and_for_that_server(prof, spin, server, use, tmp_path):
    empty = server(serving())
    for _ in range(2):
        assert not server_notes(prof.report())
    assert empty.kinds(spin.id) == ["debuginfo"]
    for miss in (tmp_path / MISSES).iterdir():
        os.utime(miss, (0, time.time() - 601))
    assert "it has none" in prof.run("report", "-v").stderr
    prof.run("buildid-cache", "--purge-all")
    assert not files_below(tmp_path / ".debug")
    prof.report()
    use(empty.url, server(serving(debuginfo=spin.debug)).url)
    assert is_named(prof.report())
    assert len(empty.kinds(spin.id)) == 3


def test_a_file_without_what_is_needed_is_not_fetched_again(prof, spin, server):
    running = server(serving(debuginfo=spin.stripped))
    for _ in range(2):
        assert not is_named(prof.report())
    assert running.kinds(spin.id) == ["debuginfo"]


def test_another_program_with_the_build_id_is_not_kept(prof, spin, server, workload, tmp_path):
    server(serving(debuginfo=workload("inlined", f"-Wl,--build-id=0x{spin.id}")))
    assert any("was refused: http://127.0.0.1:" in note for note in prof.report().notes)
    assert not cached(tmp_path)


def test_redirects_are_followed(prof, spin, server, cleanup):
    store = ScriptedServer(cleanup, serving("/b", debuginfo=spin.debug))
    hops = {"/a/next": "/last", "/last": f"{store.url}/b/buildid/{spin.id}/debuginfo",
            "/a/first?x=1/2": "next"}
    first = server(lambda path: [redirect(hops[path]) if path in hops else NOT_FOUND])
    hops[f"/buildid/{spin.id}/debuginfo"] = f"//127.0.0.1:{first.port}/a/first?x=1/2"
    assert is_named(prof.report())


def drip(piece, pause):
    while True:
        yield piece
        time.sleep(pause)


def silence():
    time.sleep(5)
    yield b""


WRONG_FILE = "something other than a whole ELF file with that build-id"
# For each, the answer given the wanted file's bytes, and a part of the note.
FAULTS = {
    "html": (lambda _: [with_length(SERVERS_TEXT.encode())], WRONG_FILE),
    "empty": (lambda _: [with_length(b"")], WRONG_FILE),
    "endless junk": (lambda _: itertools.chain([OK + b"\r\n"], drip(bytes(65536), 0)), WRONG_FILE),
    "another build": (lambda _: [with_length(Path("/bin/sh").read_bytes())], WRONG_FILE),
    "closed early": (lambda file: [until_closed(file[:-100])], WRONG_FILE),
    "short of its length": (lambda file: [with_length(file)[:-1]], "cut short"),
    "no last chunk": (lambda file: [in_chunks(file)[:-9]], "cut short"),
    "hangs up": (lambda _: [], "cut short"),
    "not http": (lambda _: [f"SSH-2.0-{SERVERS_TEXT}\r\n".encode()], "not valid HTTP"),
    "endless head": (lambda _: itertools.chain([OK], drip(b"A: b\r\n" * 99, 0)), "not valid HTTP"),
    "status": (lambda _: [f"HTTP/1.1 503 {SERVERS_TEXT}\r\n\r\n".encode()], "status 503"),
    "loop": (lambda _: [redirect("again")], "redirects too often"),
    "bad redirect": (lambda _: [redirect(f"/{SERVERS_TEXT}")], "cannot follow"),
    "silent": (lambda _: silence(), "raise DEBUGINFOD_TIMEOUT"),
}
SLOW_FAULTS = {
    "drips": (lambda file: itertools.chain([until_closed(file[:9])], drip(b"x", 0.01)),
              "raise DEBUGINFOD_TIMEOUT"),
    "never ends": (lambda file: itertools.chain([until_closed(file)], drip(bytes(65536), 0.01)),
                   "raise DEBUGINFOD_MAXTIME"),
}


@pytest.mark.parametrize("fault", [
    *FAULTS, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_FAULTS)])
def test_a_faulty_server_costs_one_note(prof, builds, recorded, server, use, monkeypatch, tmp_path,
                                        fault):
    answer, reason = {**FAULTS, **SLOW_FAULTS}[fault]
    inputs = [recorded(program) for program in builds]
    running = server(lambda _: answer(builds[0].debug.read_bytes()))
    use(f"http://user:secret@127.0.0.1:{running.port}/secret")
    if "DEBUGINFOD" in reason:
        monkeypatch.setenv(reason.split()[1], "1")
    done = prof.run("report", "--json", "-v", "--sort", "dso,sym", *inputs)
    report = Report(done.stdout)
    [note] = server_notes(report)
    assert running.url in note and reason in note
    assert not re.search("secret|gotcha", done.stdout + done.stderr)
    assert not is_named(report) and not files_below(tmp_path / ".debug")
    assert len(running.heads) == (6 if fault == "loop" else 1)


def test_an_absent_server_is_passed_over_for_the_whole_run(prof, builds, recorded, server, use,
                                                           cleanup):
    old, new = (recorded(program) for program in builds)
    absent = refusing_url(cleanup)
    use(absent, "http://user:secret/@", server(serving(debuginfo=builds[1].debug)).url)
    done = prof.run("diff", old, new)
    assert " other" in done.stdout
    notes = [line for line in done.stderr.splitlines() if "DEBUGINFOD_URLS" in line]
    assert len(notes) == 2 and "is not a URL" in notes[0] and "secret" not in done.stderr
    assert absent in notes[1] and "Connection refused" in notes[1]


@pytest.mark.parametrize("frame", [with_length, until_closed])
def test_a_file_past_the_size_limit_is_left(prof, spin, server, monkeypatch, tmp_path, frame):
    server(serving("", frame, debuginfo=spin.debug))
    size = spin.debug.stat().st_size
    monkeypatch.setenv("DEBUGINFOD_MAXSIZE", str(size - 1))
    [note] = server_notes(prof.report())
    assert note.endswith("raise DEBUGINFOD_MAXSIZE.") and not cached(tmp_path)
    monkeypatch.setenv("DEBUGINFOD_MAXSIZE", str(size if frame is with_length else 0))
    assert is_named(prof.report())


def test_without_a_cache_a_note_says_why_nothing_is_fetched(prof, processes, spin, server,
                                                            monkeypatch):
    server(serving(debuginfo=spin.debug))
    [note] = server_notes(prof.report("--buildid-dir", "prof.data/cache"))
    assert "need a cache" in note and "--buildid-dir" in note
    full = processes.run("prlimit", "--fsize=1000", prof.path, "report", "--json")
    [note] = server_notes(Report(full.stdout))
    assert "cannot write to the cache" in note
    monkeypatch.delenv("HOME")
    [note] = server_notes(prof.report())
    assert "HOME is not set" in note
    assert is_named(prof.report("--buildid-dir", "cache"))


def test_progress_shows_only_on_a_terminal(prof, spin, server, tmp_path):
    server(serving(debuginfo=spin.debug))
    command = (prof.path, "export", "--format", "folded", "-o", "out", "--buildid-dir")
    shown = on_terminal([*command, "first"], cwd=tmp_path, env={"NO_COLOR": ""})
    assert re.search(r"debuginfod: spin, 0\.\d of 0\.\d MiB", shown) and shown.endswith("\r\033[K")
    assert on_terminal([*command, "second"], cwd=tmp_path) == ""
    assert prof.run(*command[1:], "third").stderr == ""


@pytest.mark.parametrize("mode, keeps_bytes", [(0o600, False), (0, False), (0, True)])
def test_a_miss_in_the_clients_cache_is_no_file(prof, spin, server, use, cleanup, tmp_path, mode,
                                                keeps_bytes):
    miss = tmp_path / ".cache/debuginfod_client" / spin.id / "debuginfo"
    miss.parent.mkdir(parents=True)
    miss.write_bytes(spin.debug.read_bytes() * keeps_bytes)
    miss.chmod(mode)
    use(refusing_url(cleanup).replace("http", "https"))
    report = prof.report()
    assert not is_named(report) and not server_notes(report)
    os.utime(miss, (0, time.time() - 601))
    assert server_notes(prof.report())
    server(serving(debuginfo=spin.debug))
    assert is_named(prof.report())


def test_the_line_for_https_comes_only_where_something_sizeable_lacks(
        prof, builds, recorded, server, use, cleanup, workload, tmp_path):
    inputs = [recorded(program) for program in builds]
    https = refusing_url(cleanup).replace("http://", "https://user:secret@")
    commands = [f"debuginfod-find debuginfo {program.id}" for program in builds]
    plain = server(lambda _: [redirect(https)])
    for urls in ([plain.url], ["ima:enforcing", plain.url], [https]):
        use(*urls)
        [note] = server_notes(prof.report(*inputs))
        assert note.endswith(f" run: {'; '.join(commands)}") and "secret" not in note
    assert len(plain.heads) == 1
    assert f"#   {'; '.join(commands)}\n" in prof.run("report", *inputs).stdout

    pid = prof.report(inputs[1]).hottest("pid")
    [note] = server_notes(prof.report(*inputs, "--pid", pid))
    assert note.endswith(f" run: {commands[1]}")
    # Here the stripped program is only a caller.
    library = workload("spin", "-shared", "-fPIC", "-Dmain=spin_main")
    (tmp_path / "main.c").write_text("int spin_main(int, char **);\n"
                                     "int main(int n, char **v) { return spin_main(n, v); }")
    output_of("gcc", "-s", "-Wl,--build-id", "-o", tmp_path / "caller", tmp_path / "main.c",
              library)
    notes = server_notes(prof.record("./caller", 100))
    assert not any(build_id(tmp_path / "caller") in note for note in notes)
    assert build_id(tmp_path / "caller") in prof.run("buildid-list").stdout


@pytest.mark.root
def test_the_line_for_https_fetches_the_names(prof, processes, spin, server, tmp_path):
    tls, certificate = self_signed(tmp_path)
    running = server(serving(debuginfo=spin.debug), tls=tls)
    [line] = re.findall(r"debuginfod-find .*", prof.run("report").stdout)
    assert not running.heads
    trust = f"mount --bind {certificate} /etc/ssl/certs/ca-certificates.crt"
    processes.run(*with_elfutils(), "unshare", "--mount", "sh", "-ec", f"{trust}; {line}")
    report = prof.report()
    assert report.hottest() == "hot" and not server_notes(report)


@pytest.mark.root
def test_debians_debuginfod_names_debians_c_library(prof, processes, use, tmp_path):
    need("ip")
    shell = need("dash")
    [libc] = [file for name, file in libraries_of(shell).items() if name.endswith("/libc.so.6")]
    libc_id = build_id(libc)
    debug = SYSTEM / f".build-id/{libc_id[:2]}/{libc_id[2:]}.debug"
    if not debug.exists():
        pytest.skip("needs libc6-dbg")
    (tmp_path / "served").mkdir()
    shutil.copy(debug, tmp_path / "served")

    # The server listens on every address, so it gets a network with only loopback. prof joins
    # that, and does not see the machine's debug files there.
    server = processes.start(
        *with_elfutils(), "unshare", "--net", "--mount", "sh", "-ec",
        f"ip link set lo up; mount -t tmpfs none {SYSTEM}; "
        "exec debuginfod -F -d :memory: -p 8002 served >log 2>&1")
    server.wait_for((tmp_path / "log").exists, "the namespaces are ready")
    enter = ("nsenter", "-t", server.pid, "--net", "--mount", f"--wd={tmp_path}")
    script = tmp_path / "inside"
    script.write_text(f"#!/bin/sh\nexec {' '.join(map(str, enter))} {prof.path} \"$@\"\n")
    script.chmod(0o755)
    inside = Prof(script, processes)

    def names(report):
        return {name for name in report.counts(dso="libc.so.6") if not name.startswith("0x")}

    before = inside.record(*COUNT_FAULTS, shell, "-c", "echo")
    expected = prof.report()
    assert names(before) < names(expected)
    url = f"http://127.0.0.1:8002/buildid/{libc_id}/debuginfo"
    server.wait_for(lambda: not processes.run(*enter, "curl", "-qsf", "--noproxy", "*", "-o",
                                              "/dev/null", url, status=None).returncode,
                    "it has scanned its directory")
    use("http://127.0.0.1:8002")
    report = inside.report()
    assert report.counts(dso="libc.so.6") == expected.counts(dso="libc.so.6")
    assert not server_notes(report) and f"{libc_id} " in prof.run("buildid-cache", "-l").stdout
