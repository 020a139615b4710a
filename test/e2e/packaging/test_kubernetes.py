"""The manifests and kubectl-prof, against a real kube-apiserver and a stand-in for the nodes."""

import contextlib
import os
import signal
import subprocess
import threading

import pytest
import yaml

from harness.build import RECORDINGS, ROOT, make
from harness.container import kubernetes
from harness.containerd import image_of_pod, options_for_pod
from harness.kubernetes import Cluster
from harness.node import Nodes
from harness.process import TIMEOUT, Processes, unique_name, wait_until
from harness.prof import BY_CONTAINER

DEPLOY = ROOT / "deploy"
NODES = ["node-a", "node-b"]
RECORDING = (RECORDINGS / "version1.prof").read_bytes()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        # The stand-in then gets kubectl's WebSocket as it is, not translated to SPDY.
        started = Cluster(Processes(tmp_path_factory.mktemp("cluster"), cleanup),
                          "--feature-gates=TranslateStreamCloseWebsocketRequests=false")
        started.kubectl("apply", "-f", DEPLOY / "namespace.yaml")
        started.create("Namespace", "shop", metadata={
            "name": "shop", "labels": {"pod-security.kubernetes.io/enforce": "baseline"}})
        yield started


@pytest.fixture(scope="module")
def nodes(cluster):
    with contextlib.ExitStack() as cleanup:
        yield Nodes(cluster, NODES, cleanup)


@pytest.fixture
def plugin(cluster, nodes, processes):
    """Starts `kubectl prof ... -o out`, and the pods on the nodes `ready`. None may be left."""
    def start(*args, ready=()):
        running = processes.start("kubectl", "prof", "-o", "out", *args,
                                  env=cluster.environment(DEPLOY, make("prof").parent))
        if ready:
            wait_until(lambda: nodes.start_pods("prof", *ready) or not running.is_running(),
                       "the pods exist")
        return running

    yield start
    assert cluster.pods("prof") == []


def daemonset_pod():
    return yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())["spec"]["template"]["spec"]


def test_server_accepts_the_daemonset_and_its_pod(cluster):
    applied = cluster.kubectl("apply", "--validate=strict", "--warnings-as-errors",
                              "-f", DEPLOY / "daemonset.yaml")
    assert applied.stdout == "daemonset.apps/prof created\n"
    cluster.create("Pod", "agent", "-n", "prof", "--dry-run=server", spec=daemonset_pod())


def test_every_node_comes_home_intact(plugin, nodes, tmp_path):
    calls = []

    def execute(spec, command):
        calls.append((spec, command))
        return RECORDING, True

    nodes.execute = execute
    result = plugin("all", "-d2m", "--", "-F", "199", ready=NODES).finish()

    assert result.stdout.split() == [f"out/{node}.prof" for node in NODES]
    for node in NODES:
        path = tmp_path / f"out/{node}.prof"
        assert (path.read_bytes(), path.stat().st_mode & 0o777) == (RECORDING, 0o600)
    assert sorted(spec["nodeName"] for spec, _ in calls) == NODES
    for spec, command in calls:
        assert command == "/prof record --sampler perf -a -d 120 -o - -F 199".split()
        assert spec["containers"][0]["resources"] == {"requests": {"cpu": "500m"}}
        assert (spec["containers"][0]["securityContext"]
                == daemonset_pod()["containers"][0]["securityContext"])


@pytest.mark.alone
@pytest.mark.slow
def test_pod_is_recorded_by_the_real_image(plugin, cluster, nodes, containerd, container,
                                           spin_image, prof, processes, tmp_path):
    def ctr(spec, *command):
        return containerd.run_command(*options_for_pod(spec, tmp_path),
                                      image_of_pod(spec), unique_name(), *command)

    def execute(spec, command):
        idle = processes.start(*ctr(spec, "/prof", *spec["containers"][0]["args"]))
        done = subprocess.run(ctr(spec, *command), stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, timeout=TIMEOUT)
        has_waited = spec["containers"][0]["stdin"] and idle.is_running()
        idle.finish(status=None)
        return done.stdout, has_waited and done.returncode == 0

    containerd.import_archive(make("build/dist/prof-image.tar"))
    pod = unique_name()
    cluster.create("Pod", pod, "-n", "shop", spec={
        "nodeName": "node-b", "containers": [{"name": "app", "image": "app:1"}]})
    for name in (pod, f"{pod}-2"):
        box = container(spin_image)
        box.config["annotations"] = kubernetes("shop", name, "app", "app:1")
        box.gated("/spin", TIMEOUT * 1000).release()
    nodes.execute = execute

    plugin("pod", pod, "-n", "shop", "-d", "1", ready=["node-b"]).finish()

    report = prof.report("out/node-b.prof", sort=BY_CONTAINER)
    assert report.recording["host"] == "node-b"
    assert set(report.counts("container")) == {f"shop/{pod}/app"}
    assert report.hottest() == "hot"


@pytest.mark.parametrize("answer", [(RECORDING, False), (RECORDING[:-20], True)],
                         ids=["exec fails", "stream ends early"])
def test_broken_recording_is_not_passed_off_as_whole(plugin, nodes, tmp_path, answer):
    nodes.execute = lambda spec, _: answer if spec["nodeName"] == "node-a" else (RECORDING, True)
    assert "node-a: the recording is not whole" in plugin("all", ready=NODES).finish(1).stderr
    assert sorted(os.listdir(tmp_path / "out")) == ["node-a.partial", "node-b.prof"]


def test_pod_that_never_starts(plugin):
    result = plugin("all", "-l", "kubernetes.io/hostname=node-b", "--start-timeout=1").finish(1)
    (line,) = result.stderr.splitlines()
    assert "node-b: the pod did not start in 1 s (Pending)" in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interruption_deletes_the_pods(plugin, nodes, cleanup, number):
    recording, ended = threading.Event(), threading.Event()
    cleanup.callback(ended.set)

    def execute(*_):
        recording.set()
        ended.wait()
        return b"", False

    nodes.execute = execute
    running = plugin("node", "node-a", ready=["node-a"])
    running.wait_for(recording.is_set, "the node records")
    os.killpg(running.pid, number)
    running.finish(128 + number)


@pytest.mark.parametrize("args, status, words", [
    ("", 2, "give node NAME"), ("all -d soon", 2, "'soon' is not a time"),
    ("all --fast", 2, "unknown option --fast"), ("all --image", 2, "--image needs a value"),
    ("node node-z", 1, "not found"), ("all -l pool=none", 1, "found no node"),
    ("all --prof-namespace shop", 1, "apply deploy/namespace.yaml")])
def test_refusals(plugin, args, status, words):
    assert words in plugin(*args.split()).finish(status).stderr
