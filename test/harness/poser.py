"""A container's process that looks like a JIT's runtime; see test/workloads/poser.c."""

from harness.container import Container
from harness.prof import Prof, Report


class Poser:
    """Runs /poser, which maps `files`, and holds it until record()."""

    def __init__(self, box: Container, *files: str) -> None:
        self._box = box
        self._running = box.gated("/poser", *files)
        self.address = int((box.root / "work/address").read_text(), 16)

    def record(self, prof: Prof, *options: object) -> Report:
        """Fails if the process gets SIGQUIT."""
        recorder = prof.start(*options, "-p", self._box.pid())
        (self._box.root / "work/go").touch()
        self._running.wait_for((self._box.root / "work/done").exists, "the loop has run")
        recorder.stop()
        self._running.finish()
        return prof.report()
