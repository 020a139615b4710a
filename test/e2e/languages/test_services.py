"""Real servers, started the ordinary way in containers, and the profilers of their languages."""

import re
import socket
import struct
from collections import Counter
from pathlib import Path

import pytest

from harness.build import WORKLOADS, need
from harness.container import bind
from harness.guest import CACHE
from harness.interpreters import Interpreter, wait_for_frames
from harness.process import TIMEOUT

pytestmark = pytest.mark.root

SYSTEM = [Path(name) for name in ("/bin", "/lib", "/lib64", "/usr", "/etc")]
# Without opcache, every function is freed at the end of its request.
FPM_POOL = """[global]
error_log = /dev/null
[shop]
listen = /run/socket
pm = static
pm.max_children = 3
pm.max_requests = 20
"""
HTTP_REQUEST = b"GET / HTTP/1.0\r\nHost: shop\r\n\r\n"


def fastcgi_request():
    def record(kind, content):
        return struct.pack(">BBHHBx", 1, kind, 1, len(content), 0) + content

    begin, parameters, body, responder = 1, 4, 5, 1
    pairs = b"".join(bytes([len(name), len(value)]) + name + value for name, value in (
        (b"SCRIPT_FILENAME", b"/work/shop.php"), (b"REQUEST_METHOD", b"GET")))
    return (record(begin, struct.pack(">H6x", responder)) + record(parameters, pairs) +
            record(parameters, b"") + record(body, b""))


def fpm():
    return next(Path("/usr/sbin").glob("php-fpm*"), "php-fpm")


SERVERS = {
    "python": ("shop_app.py", HTTP_REQUEST, "",
               ["/usr/bin/gunicorn", "-w", 2, "--threads", 2, "--worker-tmp-dir", "/run",
                "-b", "unix:/run/socket", "shop_app:app"]),
    "ruby": ("shop.ru", HTTP_REQUEST, "Shop#",
             ["/usr/bin/puma", "-w", 2, "-t", "2:2", "-b", "unix:///run/socket", "shop.ru"]),
    "php": ("shop.php", fastcgi_request(), "", [fpm(), "-F", "-R", "-n", "-y", "/run/pool.conf"]),
}


def ask(directory, request):
    """Gives whether the server answered."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(TIMEOUT)
        if client.connect_ex(str(directory / "socket")):
            return False
        client.sendall(request)
        answer = client.makefile("rb").read()
    assert re.search(rb"\r\n\r\n\d{6}", answer), answer
    return True


@pytest.mark.parametrize("language", SERVERS)
def test_a_server_in_a_container_shows_its_handler(prof, container, tmp_path, monkeypatch,
                                                   language):
    source, request, prefix, command = SERVERS[language]
    need(str(command[0]))
    (tmp_path / "run").mkdir()
    (tmp_path / "run/pool.conf").write_text(FPM_POOL)
    box = container({f"/work/{source}": WORKLOADS / "services" / source},
                    mounts=[*(bind(path) for path in SYSTEM if path.exists()),
                            bind(tmp_path / "run", "/run", "rw")])
    server = box.start(*command)
    # A socket's path must be short.
    monkeypatch.chdir(tmp_path)
    server.wait_for(lambda: ask(Path("run"), request), "the server answers")

    def has_enough():
        assert all(ask(Path("run"), request) for _ in range(30))
        return prof.report(sort="lang").samples(lang=language) >= 1000

    recorder = prof.start("-G", box.cgroup)
    recorder.wait_for(has_enough, "there are enough samples")
    recorder.stop()
    report = prof.report(sort="container,lang,dso,sym")
    callers = Counter(stack[-2] for stack in prof.folded().elements()
                      if stack[-1] == f"{prefix}price_basket")

    assert report.hottest(container=box.name, lang=language, dso=source) == f"{prefix}price_basket"
    assert report.samples(sym=f"{prefix}add_tax")
    assert set(callers) == {f"{prefix}handle_order"}
    assert re.search(rf"# {box.name} .* {prefix}price_basket \d+%", prof.run("report").stdout)


def callers_of_spin(stacks):
    """Of (frames from the outermost, count). Each frame begins with its name."""
    callers = Counter()
    for frames, count in stacks:
        names = [re.split("[.#]", frame.split(" ")[0])[-1] for frame in frames]
        if "spin" in names:
            callers[names[names.index("spin") - 1]] += count
    return callers


@pytest.mark.parametrize("language,peer,options", [
    ("python", "py-spy", ["--format", "raw", "--output"]),
    ("ruby", "rbspy", ["--format", "collapsed", "--silent", "--raw-file", "raw", "--file"])])
def test_a_peer_agrees_on_the_top_functions(prof, processes, tmp_path, language, peer, options):
    program = need(str(CACHE / peer / "bin" / peer))
    till = Interpreter(language).start_till(processes)
    recorder = prof.start("-p", till.pid)
    wait_for_frames(prof, till, language)
    till.work("checkout 1")
    recorder.stop()
    ours = callers_of_spin(prof.folded().items())
    busy = processes.start(*Interpreter(language).till(tmp_path), "checkout", TIMEOUT)
    theirs = Counter()

    def peer_has_enough():
        processes.run(program, "record", "--pid", busy.pid, "--duration", 1, "--rate", 500,
                      *options, "theirs", status=None)
        lines = (tmp_path / "theirs").read_text().splitlines() if (
            tmp_path / "theirs").exists() else []
        theirs.update(callers_of_spin((line.split(";"), int(line.split()[-1])) for line in lines))
        return theirs.total() >= 1000

    busy.wait_for(peer_has_enough, f"{peer} has enough samples")

    assert [name for name, _ in ours.most_common(3)] == [
        name for name, _ in theirs.most_common(3)] == ["scan", "price", "pack"]
