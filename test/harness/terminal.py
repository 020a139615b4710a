"""Runs a program whose output is a terminal."""

import contextlib
import os
import pty
import select
import subprocess
import termios
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.alone import check_command
from harness.process import TIMEOUT


def read_to_end(screen: int) -> bytes:
    """A terminal ends with an error, when the last writer has closed it."""
    output = b""
    with contextlib.suppress(OSError):
        while True:
            assert select.select([screen], [], [], TIMEOUT)[0], f"silent after {output!r}"
            if not (more := os.read(screen, 65536)):
                break
            output += more
    return output


def on_terminal(argv: Sequence[object], columns: int = 100, lines: int = 30, *,
                cwd: Path | None = None, env: Mapping[str, str] | None = None,
                status: int = 0) -> str:
    """What a user sees of stdout and stderr, with plain line ends. Colour is off, unless `env`
    sets NO_COLOR to nothing."""
    check_command(argv)
    settings = {**os.environ, "TERM": "xterm", "NO_COLOR": "1", **(env or {})}
    if not settings["NO_COLOR"]:
        del settings["NO_COLOR"]
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (lines, columns))
    with subprocess.Popen([str(word) for word in argv], cwd=cwd, env=settings,
                          stdin=subprocess.DEVNULL, stdout=device, stderr=device) as child:
        os.close(device)
        try:
            text = read_to_end(screen).decode().replace("\r\n", "\n")
            assert child.wait(TIMEOUT) == status, text
        finally:
            child.kill()
            os.close(screen)
    return text
