"""Servers for prof's debuginfod client: Debian's own, and one that answers as a test says."""

import contextlib
import os
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import pytest

from harness.build import build_id, output_of
from harness.guest import ARM64, X86_64, unpacked

# Gives the pieces of the answer to a request for a path.
Answer = Callable[[str], Iterable[bytes]]

NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\n"


def with_length(body: bytes) -> bytes:
    return OK + b"Content-Length: %d\r\n\r\n" % len(body) + body


def redirect(location: str) -> bytes:
    return f"HTTP/1.1 302 Found\r\nLocation: {location}\r\n\r\n".encode()


def serving(prefix: str = "", frame: Callable[[bytes], bytes] = with_length,
            **files: Path) -> Answer:
    """Has these files, each as the kind that its keyword names."""
    paths = {f"{prefix}/buildid/{build_id(file)}/{kind}": file for kind, file in files.items()}
    return lambda path: [frame(paths[path].read_bytes()) if path in paths else NOT_FOUND]


class ScriptedServer(socketserver.ThreadingTCPServer):
    """On a free port of loopback. `heads` has each request, and `paths` what it asked for."""

    daemon_threads = True

    def __init__(self, cleanup: contextlib.ExitStack, answer: Answer, host: str = "127.0.0.1",
                 tls: ssl.SSLContext | None = None) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, 0), _Handler)
        except OSError as error:
            pytest.skip(f"needs the address {host}: {error}")
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.heads: list[str] = []
        self.port = self.socket.getsockname()[1]
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if tls else 'http'}://{name}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()
        cleanup.callback(self.server_close)
        cleanup.callback(self.shutdown)

    @property
    def paths(self) -> list[str]:
        return [head.split()[1] for head in self.heads]

    def kinds(self, build: str) -> list[str]:
        """What was asked for of one build."""
        return [path.rpartition("/")[2] for path in self.paths if build in path]


class _Handler(socketserver.StreamRequestHandler):
    server: ScriptedServer

    def handle(self) -> None:
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")).decode()
        self.server.heads.append(head)
        with contextlib.suppress(OSError):
            for piece in self.server.answer(head.split()[1]):
                self.wfile.write(piece)


def refusing_url(cleanup: contextlib.ExitStack) -> str:
    """A port that is ours, and on which nothing listens."""
    held = cleanup.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return f"http://127.0.0.1:{held.getsockname()[1]}"


def self_signed(directory: Path) -> tuple[ssl.SSLContext, Path]:
    """For a server on 127.0.0.1, and the certificate that a client must trust."""
    key, certificate = directory / "key.pem", directory / "certificate.pem"
    output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1",
              "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


def with_elfutils() -> list[str]:
    """Starts a command that finds debuginfod and debuginfod-find. They are only unpacked: their
    packages would enable a service, and name a public server to every login shell."""
    machine = ARM64 if os.uname().machine == "aarch64" else X86_64
    roots = [unpacked(machine, package)
             for package in ("debuginfod", "libdebuginfod1", "libmicrohttpd12")]
    libraries = [str(path) for root in roots for path in root.glob("usr/lib/*-linux-gnu")]
    return ["env", f"PATH={roots[0]}/usr/bin:{os.environ['PATH']}",
            f"LD_LIBRARY_PATH={':'.join(libraries)}"]
