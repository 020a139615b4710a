"""What containers are called, under real runtimes, and how they are selected."""

import json
import secrets

import pytest

from harness.cgroup import seeing_layout
from harness.container import RUNC, kubernetes
from harness.process import unique_name
from harness.prof import BY_CONTAINER, content_of

SELECTORS = ["name", "glob", "pod", "image", "id"]


def pod_container(container, files):
    """A container as under Kubernetes, and the words that select it."""
    pod, image = unique_name(), f"localhost/{unique_name()}:1"
    box = container(files)
    box.config["annotations"] = kubernetes("shop", pod, "app", image)
    return box, {"name": f"shop/{pod}/app", "glob": f"sh?p/{pod}/*", "pod": pod, "image": image,
                 "id": box.name}


@pytest.mark.alone
@pytest.mark.parametrize("early", [True, False], ids=["already running", "started later"])
@pytest.mark.parametrize("runtime, layout", [
    (RUNC, "hybrid"), (RUNC, "v1"), (RUNC, "v2"), ("crun", "v1"), ("crun", "v2")],
    ids=lambda word: word.split("/")[-1])
def test_runtime_id_is_the_name(prof, container, spin_image, runtime, layout, early):
    wrapper = seeing_layout(layout)
    if wrapper is None:
        pytest.skip(f"this host cannot show the {layout} layout of cgroups")
    # The name is not in the cgroup's path, so it has to come from the runtime's files.
    box = container(spin_image, runtime=[*wrapper, runtime],
                    linux={"cgroupsPath": f"/{unique_name()}"})

    if early:
        prof.follow(box.gated("/spin", 100), "-a")
    else:
        recorder = prof.start("-a")
        box.held("/spin", 100)
        recorder.stop()

    assert set(prof.report(sort=BY_CONTAINER).counts("container", comm=box.comm, sym="hot")) == {
        box.name}


@pytest.mark.alone
@pytest.mark.parametrize("runtime_id, length", [(unique_name, None),
                                                (lambda: secrets.token_hex(32), 12)],
                         ids=["a word", "64 digits"])
def test_plain_containerd(prof, containerd, spin_image, runtime_id, length):
    image, given = containerd.add_image(spin_image), runtime_id()
    recorder = prof.start("-a")
    comm = containerd.held(image, given, "/spin", 100)
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    assert set(report.counts("container", comm=comm, sym="hot")) == {given[:length]}
    assert report.container(given[:length])["id"] == given


@pytest.mark.alone
def test_kubernetes_names_under_containerd(prof, containerd, spin_image):
    image, pod, given = containerd.add_image(spin_image), unique_name(), secrets.token_hex(32)
    recorder = prof.start("-a")
    comm = containerd.held(image, given, "/spin", 100,
                           annotations=kubernetes("shop", pod, "app", image))
    recorder.stop()

    report = prof.report("--comms", comm, "--symbols", "hot", sort="container,pod,image,cgroup")
    assert [(row["container"], row["pod"], row["image"], row["cgroup"]) for row in report.rows] == [
        (f"shop/{pod}/app", pod, image, f"/{containerd.namespace}/{given}")]
    summary = prof.report().container(f"shop/{pod}/app")
    assert (summary["pod"], summary["image"], summary["id"]) == (pod, image, given)


@pytest.mark.alone
@pytest.mark.parametrize("early", [True, False], ids=["already running", "started later"])
@pytest.mark.parametrize("selector", SELECTORS)
def test_record_takes_only_the_chosen_container(prof, container, spin_image, processes, selector,
                                                early):
    box, words = pod_container(container, spin_image)
    other, _ = pod_container(container, spin_image)
    running = box.gated("/spin", 100) if early else None

    recorder = prof.start("--container", words[selector])
    (running or box.gated("/spin", 100)).work()
    other.held("/spin", 50)
    processes.run(spin_image["/spin"], 50)
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    assert set(report.counts("container")) == {words["name"]}
    assert report.hottest(comm=box.comm) == "hot"


@pytest.mark.alone
def test_record_by_cid(prof, container, spin_image):
    box = container(spin_image)
    spin = box.gated("/spin", 100)
    recorder = prof.start("--container", box.namespace("cgroup"))
    container(spin_image).held("/spin", 50)
    spin.work()
    recorder.stop()

    report = prof.report(sort=BY_CONTAINER)
    assert report.has_named(box, "hot")
    assert "host" not in report.counts("container")
    assert set(report.counts("container", sym="hot")) == {box.name}


@pytest.mark.alone
def test_readers_take_only_the_chosen_containers(prof, container, spin_image):
    (box, words), (second, second_words), (third, _) = [
        pod_container(container, spin_image) for _ in range(3)]
    spin = box.gated("/spin", 100)
    cid = box.namespace("cgroup")
    recorder = prof.start("-a")
    second.held("/spin", 50)
    third.held("/spin", 50)
    spin.work()
    recorder.stop()

    def chosen(glob):
        return prof.report("--container", glob, sort="container").counts("container")

    samples = prof.report(sort="container").samples(container=words["name"])
    assert samples > 0
    for word in words.values():
        assert chosen(word) == {words["name"]: samples}, word
    assert chosen(cid)[words["name"]] == samples and second_words["name"] not in chosen(cid)
    assert set(chosen(f"{words['pod']},{second.name}")) == {words["name"], second_words["name"]}
    assert {stack[0] for stack in prof.folded("--container", words["pod"])} == {words["name"]}


def test_recording_holds_no_secret(prof, container, spin_image, tmp_path):
    secret = secrets.token_hex(16)
    box, words = pod_container(container, spin_image)
    box.config["process"]["env"].append(f"PASSWORD={secret}")
    box.config["annotations"]["last-applied-configuration"] = json.dumps({"password": secret})

    prof.follow(box.gated("/spin", 100), "-G", box.cgroup)

    content = content_of(tmp_path / "prof.data")
    assert words["image"].encode() in content, "the search cannot see the recording's strings"
    assert secret.encode() not in content
