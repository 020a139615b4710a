"""Debian's Firefox, which Playwright cannot drive, through its own protocol, Marionette.

Firefox calls home by itself, so it runs in a network namespace that has only loopback. This file
also runs there, as a program, and passes each line of its input on as one command."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

PORT = 2828
START_SECONDS = 120
WITH_ONLY_LOOPBACK = ("unshare", "--map-root-user", "--net",
                      "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


class Firefox:
    """One window, with an empty profile in `home`."""

    def __init__(self, home: Path, cleanup: ExitStack) -> None:
        self._relay = cleanup.enter_context(subprocess.Popen(
            [*WITH_ONLY_LOOPBACK, sys.executable, "-I", __file__], cwd=home, text=True,
            env={"PATH": os.environ["PATH"], "HOME": str(home)},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.call("NewSession")

    def call(self, command: str, **parameters: object) -> Any:
        """Sends one of WebDriver's commands, such as "Navigate"."""
        assert self._relay.stdin and self._relay.stdout
        print(json.dumps([0, 1, f"WebDriver:{command}", parameters]), file=self._relay.stdin,
              flush=True)
        _, _, error, result = json.loads(self._relay.stdout.readline())
        assert not error, error
        return result.get("value")

    def evaluate(self, expression: str) -> Any:
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def text(self, selector: str) -> str:
        return str(self.call("GetElementText", id=self._find(selector)))

    def click(self, selector: str) -> None:
        self.call("ElementClick", id=self._find(selector))

    def type(self, selector: str, keys: str) -> None:
        self.call("ElementSendKeys", id=self._find(selector), text=keys)

    def drag(self, selector: str, pixels: int) -> None:
        """From the element's middle to the right."""
        origin = self.call("FindElement", using="css selector", value=selector)
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": [
            {"type": "pointerMove", "origin": origin, "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "origin": "pointer", "x": pixels, "y": 0},
            {"type": "pointerUp", "button": 0}]}])

    def _find(self, selector: str) -> str:
        [reference] = self.call("FindElement", using="css selector", value=selector).values()
        return str(reference)


def connect(firefox: subprocess.Popen[bytes]) -> socket.socket:
    deadline = time.monotonic() + START_SECONDS
    while firefox.poll() is None and time.monotonic() < deadline:
        try:
            return socket.create_connection(("127.0.0.1", PORT))
        except ConnectionRefusedError:
            time.sleep(0.1)
    sys.exit("Firefox did not start")


def relay(connection: socket.socket) -> None:
    """A message is its length, a colon and JSON."""
    answers = connection.makefile("rb")

    def receive() -> str:
        length = b"".join(iter(lambda: answers.read(1).strip(b":"), b""))
        return answers.read(int(length)).decode()

    receive()  # the greeting
    for line in sys.stdin.buffer:
        connection.sendall(b"%d:%s" % (len(line), line))
        print(receive(), flush=True)


def main() -> None:
    with subprocess.Popen(["firefox-esr", "--headless", "--marionette", "--profile", "."],
                          stdin=subprocess.DEVNULL, stdout=sys.stderr) as firefox:
        try:
            relay(connect(firefox))
        finally:
            firefox.terminate()


if __name__ == "__main__":
    main()
