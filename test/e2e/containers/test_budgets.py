"""A container that asks for too much takes nothing from its neighbour."""

import os

import pytest

from harness.process import open_files
from harness.prof import recorder_of

DESCRIPTORS = 256
LEASES = DESCRIPTORS // 4
# It maps one file after another, each as soon as the recorder holds the last.
HOG = f"""
import glob, mmap, os, sys, time
print("ready", flush=True)
sys.stdin.read()
held, kept = f"/proc/{{open('recorder').read()}}/fd/*", []
def is_held(path):
    try:
        return path in map(os.readlink, glob.glob(held))
    except FileNotFoundError:
        return False
for number in range({LEASES + 10}):
    path = os.path.abspath(f"file{{number}}")
    with open(path, "w+b", buffering=0) as file:
        file.write(b"code")
        kept.append(mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_EXEC))
    while not is_held(path):
        time.sleep(0.001)
open("done", "w")
time.sleep(600)
"""


def files_held_by(pid):
    return [os.path.basename(path) for path in open_files(pid)]


@pytest.mark.root
def test_a_hog_of_leases_loses_its_own(prof, processes, container, spin_image, tmp_path):
    neighbour = container(spin_image)
    neighbour.gated("/spin", 0)
    hog = processes.gated("unshare", "--mount", "/usr/bin/python3", "-c", HOG)
    running = processes.start("prlimit", f"--nofile={DESCRIPTORS}:{DESCRIPTORS}", prof.path,
                              "-p", f"{neighbour.pid()},{hog.pid}")
    recorder = recorder_of(running.pid)
    running.wait_for(lambda: "spin" in files_held_by(recorder), "the neighbour has a lease")
    (tmp_path / "recorder").write_text(str(recorder))

    hog.release()
    hog.wait_for((tmp_path / "done").exists, "it has mapped its files")

    running.wait_for(lambda: "file0" not in files_held_by(recorder), "its oldest is closed")
    assert "spin" in files_held_by(recorder)
    running.stop()
