#!/usr/bin/python3
"""Reports a day of one-minute files. Fails past 1 s for five minutes, or 5 s for the whole day.

It records four real services for a few minutes, and repeats those minutes with later times. Given
a directory, it keeps the day there, or takes the one that is there. Needs root."""

import json
import os
import shutil
import statistics
import struct
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import cost_of, measured_prof  # noqa: E402
from harness.build import output_of  # noqa: E402
from harness.cgroup import Cgroup, perf_hierarchy  # noqa: E402
from harness.container import Container  # noqa: E402
from harness.process import Processes, unique_name  # noqa: E402
from harness.servers import LUA_SCRIPT, Pods  # noqa: E402
from harness.synthetic import ROWS, SECOND, chunk, varint  # noqa: E402

REAL_MINUTES, DAY_MINUTES, RUNS = 3, 1440, 5
A_QUARTER_CORE = {"quota": 25_000, "period": 100_000}
# The columns of each table that hold times. All are coded as differences.
SPANS = 3
TIMES = {SPANS: (1, 2), 11: (1,), 12: (1,), 13: (1,), 15: (1, 2)}
PYTHON = """import json
while True:
    sorted(json.loads(json.dumps({str(i): [i] * 5 for i in range(2000)})))"""
QUERY = "select count(distinct md5(n::text)) from generate_series(1, 20000) n"


def record_services(directory: Path) -> list[Path]:
    with ExitStack() as cleanup:
        processes = Processes(directory, cleanup)

        def container(files, **options):
            created = Container(processes, files, **options)
            cleanup.callback(created.remove)
            return created

        pods = Pods(container, processes, cleanup,
                    Cgroup(perf_hierarchy(), unique_name(), cleanup).name)
        pods.busy_nginx("edge/nginx-1/web", cpu=A_QUARTER_CORE)
        _, redis = pods.redis("cache/redis-0/db", cpu=A_QUARTER_CORE)
        pods.load_redis(redis, "eval", LUA_SCRIPT, 0)
        pods.create("shop/cart-7d9f/app", {}, cpu=A_QUARTER_CORE).start("/usr/bin/python3", "-c",
                                                                        PYTHON)
        psql = pods.postgres("shop/orders-0/db")[1]
        (directory / "load.sql").write_text(f"{QUERY} \\watch 0.15\n")
        processes.start(*psql, "-o", "/dev/null", "-f", "load.sql")
        output_of(measured_prof(), "-G", pods.parent, "--rotate", "1m", "-d", f"{REAL_MINUTES}m",
                  "-o", directory / "real")
    return sorted((directory / "real").glob("*.prof"))[:REAL_MINUTES]


def take_varint(data: bytes, at: int) -> tuple[int, int]:
    end = next(end for end in range(at, len(data)) if data[end] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end


def later(payload: bytes, ns: int) -> bytes:
    """Only the first value of a column changes, which is twice the time."""
    table, at = take_varint(payload, 0)
    _, at = take_varint(payload, at)
    parts = [payload[:at]]
    while at < len(payload) and payload[at] in TIMES[table]:
        length, start = take_varint(payload, at + 2)
        first, second = take_varint(payload, start)
        values = varint(first + 2 * ns) + payload[second:start + length]
        parts += [payload[at:at + 2], varint(len(values)), values]
        at = start + length
    return b"".join(parts) + payload[at:]


def chunks_of(path: Path) -> Iterator[tuple[bytes, bytes | None]]:
    """Each chunk, with its payload if that holds times."""
    data = path.read_bytes()
    while data:
        kind, _, stored, length = struct.unpack_from("<4I", data, 4)
        whole, data = data[:24 + stored], data[24 + stored:]
        payload = zlib.decompress(whole[24:]) if stored < length else whole[24:]
        yield whole, payload if kind == ROWS and payload[0] in TIMES else None


def spans_of(chunks) -> list[tuple[int, int]]:
    """A chunk of spans has one row, whose first two columns are its times."""
    payloads = [payload for _, payload in chunks if payload and payload[0] == SPANS]
    return [(take_varint(payload, 5)[0] // 2, take_varint(payload, 8 + payload[4])[0] // 2)
            for payload in payloads]


def write_day(real: list[Path], day: Path) -> None:
    minutes = [list(chunks_of(path)) for path in real]
    length = spans_of(minutes[-1])[-1][1] - spans_of(minutes[0])[0][0]
    day.mkdir()
    for minute, chunks in zip(range(DAY_MINUTES), cycle(minutes)):
        shift = minute // len(real) * length
        began = (spans_of(chunks)[0][0] + shift) // SECOND
        path = day / time.strftime("node-%Y%m%dT%H%M%SZ.prof", time.gmtime(began))
        path.write_bytes(b"".join(
            chunk(ROWS, at, later(payload, shift), not whole.endswith(payload))
            if payload else whole for at, (whole, payload) in enumerate(chunks)))
        os.utime(path, (began + 60, began + 60))


def copy_anew(source: str, target: str) -> None:
    """As cp does on a later day."""
    shutil.copyfile(source, target)
    os.utime(target, (time.time() + 2 * 86_400,) * 2)


def is_within(seconds: float, what: str, *options: object) -> bool:
    costs = [cost_of(measured_prof(), "report", "--screen", *options) for _ in range(RUNS)]
    walls = sorted(cost.wall for cost in costs)
    print(f"{what}: {statistics.median(walls):.2f} s ({walls[0]:.2f} to {walls[-1]:.2f}), "
          f"{statistics.median(cost.cpu for cost in costs):.2f} s of CPU, "
          f"{costs[0].megabytes:.0f} MB")
    return statistics.median(walls) < seconds


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="prof-") as directory:
        day = Path(sys.argv[1]) if sys.argv[1:] else Path(directory) / "day"
        if not day.exists():
            write_day(record_services(Path(directory)), day)
        files = sorted(day.iterdir())
        recording = json.loads(output_of(measured_prof(), "report", "--json", day))["recording"]
        assert recording["complete"] and abs(recording["seconds"] / 86_400 - 1) < 0.01
        print(f"{len(files)} files, {sum(path.stat().st_size for path in files) / 1e6:.0f} MB, "
              f"{recording['samples']:,} samples")
        since, until = (files[at].stem.split("-")[1] for at in (1400, 1405))
        minutes = ("--since", since, "--until", until)
        copy = shutil.copytree(day, Path(directory) / "copy", copy_function=copy_anew)
        passes = [is_within(1, "five minutes", day, *minutes),
                  is_within(1, "five minutes of a copy", copy, *minutes),
                  is_within(5, "the whole day", day)]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
