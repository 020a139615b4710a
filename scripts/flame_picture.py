#!/usr/bin/python3
"""Remakes docs/flame.png from test/workloads/shop.c in three containers. Needs root."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from harness.browser import Browser  # noqa: E402
from harness.build import ROOT, Workloads, make  # noqa: E402
from harness.container import Container, kubernetes  # noqa: E402
from harness.process import Processes  # noqa: E402

PODS = {"cart": "cart-7d9f", "search": "search-5c2b", "gateway": "gateway-0"}
AS_EXAMPLE_HOST = ("unshare", "--uts", "sh", "-c", 'hostname node-3.example && exec "$@"', "sh")


def record(processes: Processes, cleanup: ExitStack, output: Path) -> None:
    image = {"/shop": Workloads(processes.directory)("shop", "-static")}
    services = []
    for service, pod in PODS.items():
        box = Container(processes, image)
        cleanup.callback(box.remove)
        box.config["annotations"] = kubernetes("demo-shop", pod, "app", f"example/{service}")
        services.append(box.gated("/shop", service, 6000, 8))
    recorder = processes.start(*AS_EXAMPLE_HOST, make("prof"), "--container", "demo-shop/*",
                               "-o", output)
    recorder.wait_for(output.exists, "prof samples")
    for running in services:
        running.release()
    for running in services:
        running.finish()
    recorder.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new file to keep the recording in")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="prof-") as directory, ExitStack() as cleanup:
        processes = Processes(Path(directory), cleanup)
        recording = (options.keep or Path(directory, "shop.prof")).resolve()
        record(processes, cleanup, recording)
        processes.run(make("prof"), "flame", recording, "-o", "shop.html")
        browser = Browser(cleanup)
        browser.call("setViewportSize", {"width": 1100, "height": 700})
        browser.open(Path(directory, "shop.html"))
        browser.call("screenshot", {"path": str(ROOT / "docs/flame.png")})


if __name__ == "__main__":
    main()
