"""Debian's Redis, nginx and PostgreSQL in containers. Each listens on a socket in a directory of
its own, and has no network."""

import os
import platform
import shutil
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness.build import need
from harness.container import NOBODY, Container, bind, kubernetes
from harness.guest import ARM64, X86_64, unpacked
from harness.process import Process, Processes

SYSTEM = [Path(name) for name in ("/bin", "/lib", "/lib64", "/usr", "/etc")]
NGINX_SETTINGS = """daemon off;
master_process off;
pid /run/pid;
error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path /run/body;
    proxy_temp_path /run/proxy;
    fastcgi_temp_path /run/fastcgi;
    uwsgi_temp_path /run/uwsgi;
    scgi_temp_path /run/scgi;
    gzip on;
    gzip_types *;
    gzip_comp_level 6;
    server { listen unix:/run/socket; root /run; }
}
"""
NGINX_CLIENT = """import socket, sys
while True:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(sys.argv[1])
        client.sendall(b"GET /page HTTP/1.1\\r\\nHost: shop\\r\\nAccept-Encoding: gzip\\r\\n"
                       b"Connection: close\\r\\n\\r\\n")
        assert b"Content-Encoding: gzip" in client.makefile("rb").read()
"""
LUA_SCRIPT = "local sum = 0 for i = 1, 200000 do sum = sum + i % 7 end return sum"


def accepts(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


class Pods:
    """Makes containers below one cgroup, which Kubernetes would call NAMESPACE/POD/NAME."""

    def __init__(self, container: Callable[..., Container], processes: Processes,
                 cleanup: ExitStack, parent: str) -> None:
        self._container = container
        self._processes = processes
        self._cleanup = cleanup
        self.parent = parent

    def create(self, name: str, files: dict[str, Path], run: Path | None = None,
               parent: str = "", cpu: dict[str, Any] | None = None, user: int = 0) -> Container:
        """It sees the host's programs, and `run` as /run. `cpu` is as in an OCI configuration."""
        mounts = [bind(path) for path in SYSTEM if path.exists()]
        mounts += [{"destination": path, "type": "tmpfs", "source": "tmpfs"}
                   for path in ("/tmp", "/dev/shm")]
        box = self._container(files, mounts=mounts + ([bind(run, "/run", "rw")] if run else []),
                              parent=parent or self.parent, user=user,
                              linux={"resources": {"cpu": cpu}} if cpu else None)
        namespace, pod, short_name = name.split("/")
        box.config["annotations"] = kubernetes(namespace, pod, short_name, "example")
        return box

    def directory(self) -> Path:
        """A test's own has too long a path for a socket."""
        path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="prof-")))
        path.chmod(0o777)
        return path

    def redis(self, name: str, **options: Any) -> tuple[Container, Path]:
        """The server and the tools are one program, which goes by its name."""
        run = self.directory()
        box = self.create(name, {"/redis-server": need("redis-check-rdb").resolve()}, run,
                          **options)
        server = box.start("/redis-server", "--port", 0, "--unixsocket", "/run/socket",
                           "--save", "", "--logfile", "/dev/null")
        server.wait_for(lambda: accepts(run / "socket"), "Redis listens")
        return box, run / "socket"

    def load_redis(self, address: Path, *command: object) -> Process:
        return self._processes.start("redis-cli", "-s", address, "-r", -1, *command)

    def busy_nginx(self, name: str, **options: Any) -> Container:
        """It is only unpacked, since its package would start a server on every address."""
        program = unpacked(X86_64 if platform.machine() == "x86_64" else ARM64, "nginx")
        if not (program / "usr/sbin/nginx").exists():
            pytest.skip("needs a package nginx that has the program")
        run = self.directory()
        (run / "nginx.conf").write_text(NGINX_SETTINGS)
        (run / "page").write_text(os.urandom(200_000).hex())
        box = self.create(name, {"/nginx": program / "usr/sbin/nginx"}, run, user=NOBODY,
                          **options)
        server = box.start("/nginx", "-e", "stderr", "-c", "/run/nginx.conf")
        server.wait_for(lambda: accepts(run / "socket"), "nginx listens")
        self._processes.start("/usr/bin/python3", "-c", NGINX_CLIENT, run / "socket")
        return box

    def postgres(self, name: str) -> tuple[Container, list[object]]:
        """Gives the command of a client too."""
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
        if not programs or not shutil.which("postgres", path=programs):
            pytest.skip("needs postgresql")
        run = self.directory()
        box = self.create(name, {}, run, user=NOBODY)
        server = box.start("/bin/sh", "-c", (
            f"{programs}/initdb --no-sync --no-locale -U shop /run/data >/dev/null && "
            f"exec {programs}/postgres -D /run/data -k /run -c listen_addresses="))
        ready = [programs / "pg_isready", "-h", run, "-U", "shop", "-d", "postgres"]
        server.wait_for(lambda: accepts(run / ".s.PGSQL.5432") and
                        self._processes.run(*ready, status=None).returncode == 0,
                        "PostgreSQL listens")
        return box, [programs / "psql", "-XqAt", "-h", run, "-U", "shop", "postgres"]
