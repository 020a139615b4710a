"""Seeds for the files of runtimes, JITs and the kernel, with the names that host.c looks for."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path

ID = "0123456789abcdef" * 4
CGROUP = f"/system.slice/docker-{ID}.scope"
POD = "0a1b2c3d_0000_4000_8000_0123456789ab"
CGROUPS = [CGROUP, f"/docker/{ID}", f"/kubepods/burstable/pod{POD.replace('_', '-')}/{ID}",
           f"/kubepods.slice/kubepods-pod{POD}.slice/cri-containerd-{ID}.scope",
           f"/user.slice/user-1000.slice/user@1000.service/libpod-{ID}.scope/container",
           "/lxc.payload.web/init.scope", "/machine.slice/machine-my\\x2dbox.scope/payload",
           "/machine.slice/systemd-nspawn@box.service/payload", "/lxc/web",
           f"/system.slice/containerd.service/kubepods-pod{POD}.slice:cri-containerd:{ID}"]
KALLSYMS = """ffffffff81000000 T _text
ffffffff81000000 T _stext
ffffffff81000100 t __pfx_local
ffffffff81000110 t local
ffffffff81000110 W weak
ffffffff81000400 T schedule
ffffffff81000800 T _etext
ffffffff81000900 D data
ffffffff81000a00 T _sinittext
ffffffff81000b00 T _einittext
ffffffffc0000000 t ext4_read\t[ext4]
ffffffffc0000200 T ext4_write\t[ext4]
ffffffffc0000400 t xfs_read\t[xfs]
ffffffffc0000800 t bpf_prog_0123456789abcdef_count\t[bpf]
"""
PROCESS = """7 (a) b) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5000 0
Tgid:\t7
PPid:\t1
Uid:\t0\t0\t0\t0
Gid:\t0\t0\t0\t0
NStgid:\t7\t1
NSpid:\t7\t1
SigCgt:\t0000000000000004
State:\tR (running)
voluntary_ctxt_switches:\t3
nonvoluntary_ctxt_switches:\t2
00400000-00401000 r--p 00000000 08:01 12 /bin/app
00401000-00402000 r-xp 00000000 00:00 0
00402000-00403000 r-xp 00002000 08:01 12 /bin/app (deleted)
"""
CPU = """50000 100000
nr_periods 9
nr_throttled 2
throttled_usec 70
throttled_time 70000
cpu0 1 2 3
30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw
31 20 0:27 / /sys/fs/cgroup/c\\040pu rw shared:3 - cgroup cgroup rw,cpu,cpuacct
"""


def host_files(_: Path) -> Iterator[bytes]:
    texts = [KALLSYMS, KALLSYMS.replace("ffffffff81000", "0" * 13), PROCESS, CPU, "0-3,6\n",
             "3:cpu,cpuacct:/a\n0::/b\n", *(f"0::{path}\n" for path in CGROUPS),
             "81000 4000 6\n", "0.10 0.20 0.30 1/80 7\n",
             "45 0x3 0x10 0x20 0x100 0x0 0x0 0x7ffc0000 0x401000\n"]
    yield from (text.encode() for text in texts)
    yield b"prof probes 1\nsdt_a:b\0/a\0\3\1\7\0" + bytes(16) + b"8@%rax\0"


def runtime_files(_: Path) -> Iterator[bytes]:
    labels = {f"io.kubernetes.{key}": "shop"
              for key in ("pod.namespace", "pod.name", "container.name")}
    notes = {f"io.kubernetes.cri.{key}": "shop"
             for key in ("sandbox-namespace", "sandbox-name", "container-name", "image-name")}
    documents: list[object] = [
        {"a": [1, -2.5e3, True, False, None, "é\n\U0001f600\\\"/\b", {"a": {}}, []]},
        {"linux": {"cgroupsPath": CGROUP}, "annotations": notes},
        {"linux": {"cgroupsPath": f"system.slice:docker:{ID}"},
         "annotations": {"io.kubernetes.cri-o.Labels": json.dumps(labels)}},
        {"cgroup_paths": {"": f"/sys/fs/cgroup{CGROUP}"}, "init_process_pid": 1,
         "init_process_start": 0, "config": {"labels": [f"bundle=/bundles/{ID}"]}},
        {"cgroup-path": CGROUP, "pid": 1, "process-start-time": 5, "bundle": f"/bundles/{ID}"},
        {"ID": ID, "Name": "/web", "Config": {"Image": "shop:1", "Labels": labels}}]
    yield from (json.dumps(document).encode() for document in documents)


def jit(_: Path) -> Iterator[bytes]:
    def entry(kind: int, time: int, body: bytes) -> bytes:
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    yield b"10000 400 first\n0x10200 0x2000 LazyCompile:*second a.js:1\n10000 10 again\n"
    for flags in (0, 1):
        load = struct.pack("<II4Q", 7, 7, 0x10000, 0x10000, 256, 1) + b"first\0" + bytes(256)
        move = struct.pack("<II5Q", 7, 7, 0x11000, 0x10000, 0x11000, 256, 1)
        yield (struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 1, flags) + entry(0, 5, load) +
               entry(1, 9, move) + entry(2, 10, bytes(16)) + entry(0, 20, load) + entry(3, 30, b""))
