#!/usr/bin/python3
"""Remakes docs/flame.png from a toy shop, with a container for each language. Needs root."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from harness.browser import Browser  # noqa: E402
from harness.build import ROOT, WORKLOADS, Workloads, make, need, output_of  # noqa: E402
from harness.cgroup import Cgroup, perf_hierarchy  # noqa: E402
from harness.container import Container, bind, kubernetes  # noqa: E402
from harness.process import Processes, unique_name  # noqa: E402
from harness.servers import SYSTEM  # noqa: E402

AS_EXAMPLE_HOST = ("unshare", "--uts", "sh", "-c", 'hostname node-3.example && exec "$@"', "sh")
SECONDS = 12
WARM_UP_SECONDS = 3
PERIOD_MICROSECONDS = 10_000


def build_services(directory: Path) -> dict[str, tuple[float, list[object]]]:
    """For each pod, its limit in cores and its command."""
    output_of("g++", "-O1", "-g", "-o", directory / "coupons", WORKLOADS / "coupons.cc")
    output_of("go", "build", "-o", directory / "gateway", WORKLOADS / "split.go")
    output_of("javac", "-encoding", "UTF-8", "-d", directory, WORKLOADS / "languages/Till.java")
    shop = Workloads(directory)("shop")
    return {
        "coupons": (0.2, [directory / "coupons"]),
        "gateway": (0.15, [directory / "gateway"]),
        "till": (0.25, ["/usr/bin/python3", WORKLOADS / "languages/till.py", "checkout", 60]),
        "ledger": (0.3, [need("java").resolve(), "-cp", directory, "Till", "checkout", 60]),
        "cart": (1, [shop, "cart", 1000 * (SECONDS + 2 * WARM_UP_SECONDS), 8]),
    }


def record(processes: Processes, cleanup: ExitStack, output: Path) -> None:
    prof = make("prof")
    programs = processes.directory / "programs"
    programs.mkdir()
    shop = Cgroup(perf_hierarchy() or sys.exit("needs cgroups"), unique_name(), cleanup)
    mounts = [bind(path) for path in (*SYSTEM, WORKLOADS, programs) if path.exists()]
    for pod, (cores, command) in build_services(programs).items():
        limit = {"quota": int(cores * PERIOD_MICROSECONDS), "period": PERIOD_MICROSECONDS}
        box = Container(processes, {}, mounts=mounts, parent=shop.name,
                        linux={"resources": {"cpu": limit}})
        cleanup.callback(box.remove)
        box.config["annotations"] = kubernetes("shop", pod, "app", f"example/{pod}")
        box.start(*command)
    processes.run("sleep", WARM_UP_SECONDS)
    processes.run(*AS_EXAMPLE_HOST, prof, "record", "-G", shop.name, "--lines",
                  "-d", SECONDS, "-o", output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new file to keep the recording in")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="prof-") as directory, ExitStack() as cleanup:
        recording = (options.keep or Path(directory, "shop.prof")).resolve()
        with ExitStack() as services:
            record(Processes(Path(directory), services), services, recording)
        output_of(make("prof"), "flame", recording, "-o", Path(directory, "shop.html"))
        browser = Browser(cleanup)
        browser.call("setViewportSize", {"width": 1200, "height": 720})
        browser.open(Path(directory, "shop.html"))
        browser.call("screenshot", {"path": str(ROOT / "docs/flame.png")})


if __name__ == "__main__":
    main()
