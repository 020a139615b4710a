"""A stand-in for the side of nodes that kube-apiserver sees: pods become ready, and serve exec."""

import base64
import contextlib
import hashlib
import json
import ssl
import struct
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from harness.kubernetes import LOOPBACK, Cluster

# Takes the pod's spec and the command; gives its standard output and whether it succeeded.
Executor = Callable[[Any, list[str]], tuple[bytes, bool]]

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
BINARY_FRAME, CLOSE_FRAME = 0x82, 0x88
STDOUT_CHANNEL, STATUS_CHANNEL = b"\1", b"\3"
CHUNK = 4096
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def frame(kind: int, payload: bytes) -> bytes:
    if len(payload) < 126:
        return struct.pack("!BB", kind, len(payload)) + payload
    return struct.pack("!BBH", kind, 126, len(payload)) + payload


class ExecHandler(BaseHTTPRequestHandler):
    """GET /exec/NAMESPACE/POD/CONTAINER?command=..."""

    protocol_version = "HTTP/1.1"
    server: "Nodes"

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        self._accept_websocket()
        output, succeeded = self.server.execute(self.server.specs[url.path.split("/")[3]],
                                                parse_qs(url.query)["command"])
        status = {"status": "Success" if succeeded else "Failure", "message": "exec ended"}
        # The client may have been interrupted.
        with contextlib.suppress(OSError):
            for start in range(0, len(output), CHUNK):
                self.wfile.write(frame(BINARY_FRAME, STDOUT_CHANNEL + output[start:start + CHUNK]))
            self.wfile.write(frame(BINARY_FRAME, STATUS_CHANNEL + json.dumps(status).encode()))
            self.wfile.write(frame(CLOSE_FRAME, struct.pack("!H", 1000)))
            # Closing with its frames unread would reset the connection.
            self.rfile.read()
        self.close_connection = True

    def _accept_websocket(self) -> None:
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest.digest()).decode())
        self.send_header("Sec-WebSocket-Protocol", "v5.channel.k8s.io")
        self.end_headers()


class Nodes(ThreadingHTTPServer):
    """Registers the nodes, all at one port. Set `execute` before start_pods()."""

    execute: Executor

    def __init__(self, cluster: Cluster, names: list[str], cleanup: contextlib.ExitStack) -> None:
        super().__init__((LOOPBACK, 0), ExecHandler)
        self._cluster = cluster
        self.specs: dict[str, Any] = {}
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.certificate, cluster.key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()
        cleanup.callback(self.server_close)
        cleanup.callback(self.shutdown)
        for name in names:
            labels = {"kubernetes.io/os": "linux", "kubernetes.io/hostname": name}
            cluster.create("Node", name, metadata={"name": name, "labels": labels}, status={
                "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": self.server_port}}})

    def start_pods(self, namespace: str, *nodes: str) -> bool:
        """Marks the pods of these nodes as ready, if every node has one yet."""
        pods = [pod for pod in self._cluster.pods(namespace) if pod["spec"]["nodeName"] in nodes]
        if len(pods) < len(nodes):
            return False
        for pod in pods:
            name = pod["metadata"]["name"]
            self.specs[name] = pod["spec"]
            self._cluster.kubectl("patch", "pod", name, "-n", namespace, "--subresource=status",
                                  "-p", json.dumps(READY))
        return True
