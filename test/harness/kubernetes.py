"""A real kube-apiserver and etcd on loopback, with their own keys, data and kubeconfig."""

import json
import secrets
import socket
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from harness.go import CACHE
from harness.process import Process, Processes, Result

TOOLS = CACHE / "kubernetes" / "bin"
LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Cluster:
    """Has no scheduler, controller or kubelet: objects are checked and stored, and that is all."""

    def __init__(self, processes: Processes, *server_options: str) -> None:
        if not (TOOLS / "kube-apiserver").exists():
            pytest.skip("needs conda-forge's Kubernetes, which `make test` installs if it finds "
                        "micromamba")
        self._processes = processes
        self.directory = processes.directory
        self.key = self.directory / "key.pem"
        self.certificate = self.directory / "certificate.pem"
        self.kubeconfig = self.directory / "kubeconfig"
        processes.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                      "/CN=test", "-addext", f"subjectAltName=IP:{LOOPBACK}", "-keyout", self.key,
                      "-out", self.certificate)
        self.port, etcd_port, peer_port = free_ports(3)
        self._token = secrets.token_hex(16)
        (self.directory / "tokens").write_text(f"{self._token},test,test,system:masters\n")
        self.kubeconfig.write_text(self.kubeconfig_for(LOOPBACK))
        self._start(f"http://{LOOPBACK}:{etcd_port}", f"http://{LOOPBACK}:{peer_port}",
                    server_options)

    def kubeconfig_for(self, address: str, **user: str) -> str:
        """For a client that reaches the server at this address."""
        server = {"server": f"https://{address}:{self.port}", "tls-server-name": LOOPBACK,
                  "certificate-authority-data": b64encode(self.certificate.read_bytes()).decode()}
        return json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self._token, **user}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})

    def start_server(self, name: str, *options: str) -> Process:
        # Its log would fill a pipe that nobody reads.
        return self._processes.start("sh", "-c", f'exec "$@" 2>>{name}.log', "sh", TOOLS / name,
                                     *options)

    def _start(self, etcd: str, peer: str, options: Sequence[str]) -> None:
        self.start_server(
            "etcd", "--unsafe-no-fsync", f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}")
        server = self.start_server(
            "kube-apiserver", f"--etcd-servers={etcd}", f"--secure-port={self.port}",
            f"--bind-address={LOOPBACK}", f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}",
            "--token-auth-file=tokens", "--authorization-mode=RBAC",
            "--service-account-issuer=test", f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--disable-admission-plugins=ServiceAccount",
            "--kubelet-preferred-address-types=InternalIP", *options)
        server.wait_for(lambda: self.kubectl("get", "--raw=/readyz", status=None).stdout == "ok",
                        "kube-apiserver is ready")

    def environment(self, *path: Path) -> dict[str, str]:
        """For a kubectl that knows no other cluster, and finds plug-ins in `path`."""
        return {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.directory),
                "NO_PROXY": LOOPBACK, "PATH": ":".join(map(str, [*path, TOOLS, "/usr/bin:/bin"]))}

    def kubectl(self, *args: object, status: int | None = 0) -> Result:
        return self._processes.start("kubectl", *args, env=self.environment()).finish(status)

    def create(self, kind: str, name: str, *options: str, **fields: object) -> None:
        path = self.directory / f"{name}.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": kind,
                                    "metadata": {"name": name}, **fields}))
        self.kubectl("create", "-f", path, *options)

    def pods(self, namespace: str) -> list[Any]:
        listed = self.kubectl("get", f"--raw=/api/v1/namespaces/{namespace}/pods").stdout
        return list(json.loads(listed)["items"])
