"""A FUSE mount that holds one program, and whose server can fall silent."""

import ctypes
import errno
import os
import select
import stat
import struct
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.build import output_of
from harness.process import descends_from_us

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH = 1, 2, 3, 14, 15, 17, 18, 25
INIT, INTERRUPT, BATCH_FORGET = 26, 36, 42
WITHOUT_REPLY = (FORGET, INTERRUPT, BATCH_FORGET)
# What a program that is already running from the mount needs.
ALWAYS_ANSWERED = (READ, RELEASE, FLUSH)
ROOT_NODE, FILE_NODE = 1, 2
KEEP_CACHE = 2
REQUEST = struct.Struct("<IIQQ8xI4x")


class FuseMount:
    """A silent server takes requests and drops them, after which not even SIGKILL ends the wait.

    `ignores` chooses further requests to drop, by their opcode and the thread that makes them.
    Other programs are always answered: another test's `prof -a` opens these files too."""

    def __init__(self, path: Path, program: Path) -> None:
        if not os.access("/dev/fuse", os.W_OK):
            pytest.skip("needs /dev/fuse")
        self.path = path
        self.is_silent = False
        self.dropped = 0
        self.ignores: Callable[[int, int], bool] = lambda opcode, caller: False
        self._name = program.name.encode()
        self.content = program.read_bytes()
        self.written = int(time.time()) + 3600  # No process is younger.
        self._is_closing = False
        self._device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        path.mkdir()
        options = f"fd={self._device},rootmode=40000,user_id=0,group_id=0,allow_other"
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.mount(b"test", bytes(path), b"fuse", ctypes.c_ulong(0), options.encode()):
            raise OSError(ctypes.get_errno(), "cannot mount FUSE")
        self._server = threading.Thread(target=self._serve, daemon=True)
        self._server.start()

    def _attributes(self, node: int) -> bytes:
        mode = 0o755 | (stat.S_IFDIR if node == ROOT_NODE else stat.S_IFREG)
        return struct.pack("<QQ16xQ20xII20x", node, len(self.content), self.written, mode, 1)

    def _answer(self, opcode: int, node: int, body: bytes) -> tuple[int, bytes]:
        """An errno and a reply. Nothing but the content may be cached."""
        if opcode == LOOKUP and body.rstrip(b"\0") == self._name:
            return 0, struct.pack("<Q32x", FILE_NODE) + self._attributes(FILE_NODE)
        if opcode == READ:
            offset, size = struct.unpack_from("<8xQI", body)
            return 0, self.content[offset:offset + size]
        replies = {INIT: struct.pack("<III8xI40x", 7, 26, 1 << 17, 4096),
                   GETATTR: bytes(16) + self._attributes(node),
                   OPEN: struct.pack("<8xI4x", KEEP_CACHE),
                   STATFS: bytes(80), RELEASE: b"", FLUSH: b""}
        if opcode in replies:
            return 0, replies[opcode]
        return errno.ENOENT if opcode == LOOKUP else errno.ENOSYS, b""

    def _drops(self, opcode: int, caller: int) -> bool:
        if not descends_from_us(caller):
            return False
        return (self.is_silent and opcode not in ALWAYS_ANSWERED) or self.ignores(opcode, caller)

    def _serve_one(self) -> None:
        request = os.read(self._device, 1 << 20)
        _, opcode, unique, node, caller = REQUEST.unpack_from(request)
        if opcode in WITHOUT_REPLY:
            return
        if self._drops(opcode, caller):
            self.dropped += 1
            return
        error, reply = self._answer(opcode, node, request[REQUEST.size:])
        os.write(self._device, struct.pack("<IiQ", 16 + len(reply), -error, unique) + reply)

    def _serve(self) -> None:
        while not self._is_closing:
            try:
                if select.select([self._device], [], [], 0.05)[0]:
                    self._serve_one()
            except (BlockingIOError, FileNotFoundError):
                continue  # The request was withdrawn.

    def close(self) -> None:
        """Fails every request that still waits."""
        if self._is_closing:
            return
        self._is_closing = True
        self._server.join()
        os.close(self._device)
        output_of("umount", "--lazy", "--no-canonicalize", self.path)
