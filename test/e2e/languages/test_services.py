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
from harness.process import TIMEOUT, wait_until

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


@pytest.fixture
def serve(container, tmp_path, monkeypatch):
    """Starts a language's server. Gives its container, and a function that keeps it busy."""
    def start(language):
        source, request, _, command = SERVERS[language]
        need(str(command[0]))
        (tmp_path / "run").mkdir()
        (tmp_path / "run/pool.conf").write_text(FPM_POOL)
        box = container({f"/work/{source}": WORKLOADS / "services" / source},
                        mounts=[*(bind(path) for path in SYSTEM if path.exists()),
                                bind(tmp_path / "run", "/run", "rw")])
        # A socket's path must be short.
        monkeypatch.chdir(tmp_path)
        box.start(*command).wait_for(lambda: ask(Path("run"), request), "the server answers")

        def load():
            assert all(ask(Path("run"), request) for _ in range(30))

        return box, load

    return start


def record(prof, box, load, language):
    recorder = prof.start("-G", box.cgroup)
    recorder.wait_for(lambda: load() or prof.report(sort="lang").samples(lang=language) >= 1000,
                      "there are enough samples")
    recorder.stop()
    return prof.report(sort="container,lang,dso,sym")


@pytest.mark.parametrize("language", SERVERS)
@pytest.mark.slow_unless("python|php")
def test_a_server_in_a_container_shows_its_handler(prof, serve, language):
    source, _, prefix, _ = SERVERS[language]
    box, load = serve(language)
    report = record(prof, box, load, language)
    callers = Counter(stack[-2] for stack in prof.folded().elements()
                      if stack[-1] == f"{prefix}price_basket")

    assert report.hottest(container=box.name, lang=language, dso=source) == f"{prefix}price_basket"
    assert report.samples(sym=f"{prefix}add_tax")
    assert set(callers) == {f"{prefix}handle_order"}
    assert re.search(rf"# {box.name} .* {prefix}price_basket \d+%", prof.run("report").stdout)


def callees_of_handler(stacks):
    """Of (frames from the outermost, count). Each frame begins with its name."""
    callees = Counter()
    for frames, count in stacks:
        names = [re.split("[.#]", frame.split(" ")[0])[-1] for frame in frames]
        if "handle_order" in names[:-1]:
            callees[names[names.index("handle_order") + 1]] += count
    return callees


@pytest.mark.parametrize("language,peer,options", [
    ("python", "py-spy", ["--format", "raw", "--output"]),
    ("ruby", "rbspy", ["--format", "collapsed", "--silent", "--raw-file", "raw", "--file"])])
@pytest.mark.slow
def test_a_peer_agrees_on_the_top_functions(prof, serve, processes, tmp_path, language, peer,
                                            options):
    program = need(str(CACHE / peer / "bin" / peer))
    box, load = serve(language)
    record(prof, box, load, language)
    ours = callees_of_handler(prof.folded().items())
    theirs = Counter()

    def peer_has_enough():
        recorder = processes.start(program, "record", "--pid", box.pid(), "--subprocesses",
                                   "--duration", 2, "--rate", 200, *options, "theirs")
        while recorder.is_running():
            load()
        for path in tmp_path.glob("theirs"):
            theirs.update(callees_of_handler((line.split(";"), int(line.split()[-1]))
                                             for line in path.read_text().splitlines()))
            path.unlink()
        return theirs.total() >= 200

    wait_until(peer_has_enough, f"{peer} has enough samples")

    assert [name for name, _ in ours.most_common(2)] == [
        name for name, _ in theirs.most_common(2)] == ["price_basket", "add_tax"]
