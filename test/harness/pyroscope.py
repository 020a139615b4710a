"""A stand-in for Pyroscope's /ingest on loopback, with its default limits.

The rules follow the server's source: api/model/labelset for the name, pkg/og/convert/pprof for the
profile's type, and pkg/validation for the limits. Go's pprof reads each body."""

import contextlib
import gzip
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from harness.exports import pprof

MAX_LABELS = 30
MAX_VALUE_BYTES = 2048
MAX_SAMPLES = 16_000
BURST_BYTES = 2 << 20
OLDEST_S, NEWEST_S = 3600, 600
RATE_LIMITED = (b'{"code":"unknown","message":"pushing IngestInput-pprof failed resource_exhausted:'
                b' push rate limit (4.0 MiB) exceeded while adding 70 KiB"}\n')


@dataclass
class Reply:
    status: int
    body: bytes = b""
    fields: tuple[tuple[str, str], ...] = ()


def parse_name(name: str) -> dict[str, str]:
    """A value ends at the first comma or closing brace: there is no quoting."""
    found = re.fullmatch(r"([-\w./]+)\{([^}]*)\}", name, re.ASCII)
    assert found, f"invalid name {name!r}"
    labels = {"service_name": found[1]}
    for pair in found[2].split(","):
        key, _, value = pair.partition("=")
        assert re.fullmatch(r"(?!__)[a-zA-Z_]\w*", key, re.ASCII), f"invalid label name {key!r}"
        assert key not in labels, f"duplicate label name {key}"
        labels[key] = value.strip()
    assert all(0 < len(value.encode()) <= MAX_VALUE_BYTES for value in labels.values())
    assert len([*labels, "__name__", "__delta__", "pyroscope_spy"]) <= MAX_LABELS
    return labels


class Request:
    """Making one fails if Pyroscope would refuse it for what its head and its size show."""

    def __init__(self, target: str, fields: Message, body: bytes) -> None:
        self.time = time.monotonic()
        self.path, self.fields, self.body = urlsplit(target).path, fields, body
        self.query = dict(parse_qsl(urlsplit(target).query, strict_parsing=True, errors="strict"))
        self.labels = parse_name(self.query["name"])
        assert self.path.endswith("/ingest") and self.query["format"] == "pprof"
        assert re.fullmatch(r"\d{10} \d{10}", f"{self.query['from']} {self.query['until']}")
        assert int(self.query["from"]) <= int(self.query["until"])
        assert len(gzip.decompress(body)) + len(self.query["name"]) <= BURST_BYTES


class Profile:
    """What the store keeps of a request. `stacks` has the samples of each, innermost first."""

    def __init__(self, request: Request, path: Path) -> None:
        path.write_bytes(request.body)
        head, samples, locations, mappings = re.split(
            r"^(?:Samples:|Locations|Mappings)\n", pprof(path, "-sample_index=0", "-raw"),
            flags=re.MULTILINE)
        given = dict(re.findall(r"^(\w+): (.*)", head, re.MULTILINE))
        types, *lines = samples.splitlines()
        names = dict(re.findall(r"^ *(\d+): \S+ (?:M=\d+ )?(.*?) \S*:\d+(?::\d+)? s=", locations,
                                re.MULTILINE))
        self.labels = request.labels
        self.main_file = mappings.split()[2]
        self.time = given["Time"]
        self.stacks: Counter[tuple[str, ...]] = Counter()
        self.weight = 0
        for line in lines:
            found = re.fullmatch(r" *(\d+) +(\d+): ([\d ]+)", line)
            assert found, f"a label of a sample makes a series for each of its values: {line}"
            self.stacks[tuple(names[number] for number in found[3].split())] += int(found[1])
            self.weight += int(found[2])

        kind, unit = types.split()[-1].removesuffix("[dflt]").split("/")
        # The store reads the type "samples" as "cpu", and one such type decides for all.
        kinds = re.findall(r"(\w+)/", types)
        metric = "process_cpu" if any("cpu" in one or one == "samples" for one in kinds) else kind
        self.type = ":".join([metric, kind, unit, *given["PeriodType"].split()])
        assert re.fullmatch(r"[a-zA-Z_]\w*(:\w+){4}", self.type, re.ASCII), self.type
        assert 0 < len(lines) <= MAX_SAMPLES
        second = datetime.fromisoformat(self.time[:19]).replace(tzinfo=timezone.utc).timestamp()
        assert -NEWEST_S < time.time() - second < OLDEST_S
        assert int(request.query["from"]) <= second <= int(request.query["until"])

    def counts(self) -> Counter[str]:
        """The samples of each function itself."""
        counts: Counter[str] = Counter()
        for stack, samples in self.stacks.items():
            counts[stack[0]] += samples
        return counts


class Store(ThreadingHTTPServer):
    """`obstacle` sees each valid request first. It may take its time, or reply in the store's
    place. One that is not `up` refuses connections until come_up()."""

    def __init__(self, directory: Path, cleanup: contextlib.ExitStack,
                 obstacle: Callable[[Request], Reply | None] = lambda _: None,
                 up: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        cleanup.callback(self.server_close)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.obstacle = obstacle
        self.requests: list[Request] = []
        self.accepted: list[Request] = []
        self.faults: list[Exception] = []
        self._directory, self._cleanup = directory, cleanup
        if up:
            self.come_up()

    def come_up(self) -> None:
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()
        self._cleanup.callback(self.shutdown)

    def profiles(self) -> list[Profile]:
        """All that it accepted. Fails if a request broke a rule, or a profile came twice."""
        assert not self.faults
        found = [Profile(request, self._directory / "body.pb.gz") for request in self.accepted]
        assert len({(str(one.labels), one.type, one.time) for one in found}) == len(found)
        return found


class _Handler(BaseHTTPRequestHandler):
    server: Store

    def _take(self) -> Reply:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            request = Request(self.path, self.headers, body)
        except (AssertionError, KeyError, ValueError, OSError, EOFError) as fault:
            self.server.faults.append(fault)
            return Reply(400)
        self.server.requests.append(request)
        reply = self.server.obstacle(request)
        if not reply:
            self.server.accepted.append(request)
        return reply or Reply(200)

    def do_POST(self) -> None:
        reply = self._take()
        with contextlib.suppress(OSError):
            self.send_response(reply.status)
            for name, value in (*reply.fields, ("Content-Length", str(len(reply.body)))):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    def log_message(self, *_: object) -> None:
        pass
