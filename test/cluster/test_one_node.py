"""The manifests as shipped, and the commands of docs/fleet.md, on a cluster with a real kubelet."""

import contextlib
import json
import os
import signal

import pytest

from harness.build import ROOT, make
from harness.containerd import write_image
from harness.guest import X86_64, files_of_program
from harness.kubelet import NODE, PAUSE_IMAGE, OneNodeCluster
from harness.process import Processes
from harness.system import PATIENCE, eventually

pytestmark = [pytest.mark.cluster, pytest.mark.alone]

DEPLOY = ROOT / "deploy"
VERSION = (ROOT / "VERSION").read_text().strip()
SHOP_IMAGE = "localhost/shop:1"
PYTHON_PACKAGES = ["python3.11-minimal", "libpython3.11-minimal", "libc6", "libexpat1", "zlib1g"]
TILL = ["/usr/bin/python3.11", "-S", "-c",
        "def price():\n while True: pass\ndef checkout(): price()\ncheckout()"]
SPIN = ["/spin", "3600000"]
NONROOT = 65532
AS_NONROOT = {"runAsUser": NONROOT, "runAsGroup": NONROOT}
# The emulated CPUs are too slow for the usual rate, and may be slow to start a pod.
PLUGIN = f"kubectl prof --start-timeout {PATIENCE}"
SLOWLY = "-- -F 97"
OF_PLUGIN = ("pods", "-n", "prof", "-l", "app.kubernetes.io/name=kubectl-prof")
AGENT = ("$(kubectl get pods -n prof -l app.kubernetes.io/name=prof "
         f"--field-selector spec.nodeName={NODE} -o name)")
YAMA = "/proc/sys/kernel/yama/ptrace_scope"
SORT = "container,comm,sym,srcline"


def write_shop_image(spin, directory):
    """It is distroless: Python and one program in C, and no shell."""
    files, everything = files_of_program(X86_64, PYTHON_PACKAGES, TILL[0])
    files.update({name: path for name, path in everything.items()
                  if "/encodings/" in name or name.endswith("/os.py")})
    return write_image(SHOP_IMAGE, {**files, "/spin": spin}, directory)


def container(name, command, limit, **fields):
    return {"name": name, "image": SHOP_IMAGE, "command": command,
            "resources": {"limits": {"cpu": limit}}, **fields}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, workload):
    directory = tmp_path_factory.mktemp("cluster")
    images = [make("build/dist/prof-image.tar"),
              write_shop_image(workload("spin", "-static"), directory / "shop")]
    with contextlib.ExitStack() as cleanup:
        started = OneNodeCluster(Processes(directory, cleanup), images)
        started.kubectl("apply", "-f", DEPLOY / "namespace.yaml")
        started.create("Namespace", "shop")
        started.start_pod(
            "shop", "cart",
            securityContext={**AS_NONROOT, "seccompProfile": {"type": "RuntimeDefault"}},
            containers=[container("app", TILL, "250m"), container("native", SPIN, "125m")])
        yield started


def shows_python(report):
    return report.samples(container="shop/cart/app", sym="price", srcline="<string>:2")


def record_until_python(cluster, prof, command, **env):
    """An emulated recorder may spend a whole recording on its start. Gives the last result."""
    def record():
        done = cluster.shell(command, **env)
        return shows_python(prof.report(f"{NODE}.prof", sort=SORT)) and done

    return eventually(record, "a recording has Python's frames")


def assert_shows_the_cart(report):
    assert report.recording["host"] == NODE
    app, native = report.container("shop/cart/app"), report.container("shop/cart/native")
    assert (app["limit"], native["limit"]) == (0.25, 0.125)
    assert (app["image"], app["exited"]) == (SHOP_IMAGE, False)
    assert shows_python(report)
    assert report.samples(container="shop/cart/native", sym="hot")


class TestPlugin:
    @pytest.fixture(autouse=True)
    def leaves_no_pod(self, cluster):
        yield
        eventually(lambda: not cluster.get(*OF_PLUGIN)["items"], "the plug-in's pods are gone")

    def test_pod_is_recorded_with_the_documented_rights(self, cluster, prof, tmp_path):
        cluster.shell("""
            kubectl create role look -n shop --verb get --resource pods
            kubectl create role run -n prof --verb create,get,list,watch,delete --resource pods
            kubectl create role enter -n prof --verb create --resource pods/exec
            kubectl create rolebinding look -n shop --role look --user developer
            kubectl create rolebinding run -n prof --role run --user developer
            kubectl create rolebinding enter -n prof --role enter --user developer""")
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(cluster.kubeconfig_for("127.0.0.1", **{"as": "developer"}))

        done = record_until_python(
            cluster, prof, f"{PLUGIN} pod cart -n shop -d 15 -o {tmp_path} {SLOWLY}",
            KUBECONFIG=str(kubeconfig))

        report = prof.report(f"{NODE}.prof", sort=SORT)
        assert_shows_the_cart(report)
        assert {name.rpartition("/")[0] for name in report.counts("container")} == {"shop/cart"}
        assert any(stack[-2:] == ("checkout", "price") for stack in prof.folded(f"{NODE}.prof"))
        assert done.stderr.startswith(f"{NODE}: prof: ") and "prof report -" not in done.stderr

    def test_image_comes_through_a_registry(self, cluster, prof, tmp_path):
        image = f"localhost:5000/prof:{VERSION}"
        settings = {"version": "0.1", "storage": "inmemory", "http": {"addr": "localhost:5000"}}
        cluster.node.run(f"""
            echo '{json.dumps(settings)}' >/tmp/registry.yaml
            systemd-run docker-registry serve /tmp/registry.yaml
            until busybox nc localhost 5000 </dev/null; do sleep 1; done
            skopeo copy --all --dest-tls-verify=false oci-archive:/images/1.tar docker://{image}""")

        record_until_python(cluster, prof, f"{PLUGIN} all -d 15 -o {tmp_path} {SLOWLY}",
                            PROF_IMAGE=image)

        report = prof.report(f"{NODE}.prof", sort=SORT)
        assert_shows_the_cart(report)
        assert report.samples(container="host", comm="kubelet")
        assert image in cluster.node.run("ctr -n k8s.io images list --quiet").split()

    def test_node_with_no_cpu_left_to_request(self, cluster, cleanup, tmp_path):
        cleanup.callback(cluster.shell, "kubectl delete pod -n shop greedy")
        # A limit is a request too, and the cart has 375m of the node's two CPUs.
        idle = container("app", [*TILL[:3], "input()"], "1600m", stdin=True)
        cluster.start_pod("shop", "greedy", containers=[idle])

        done = cluster.shell(f"{PLUGIN} node {NODE} -d 1 -o {tmp_path} {SLOWLY}")

        assert "trying 100m" in done.stderr and "trying 0" in done.stderr
        assert done.stdout == f"{tmp_path}/{NODE}.prof\n"

    def start_recording(self, cluster, directory):
        running = cluster.start_shell(f"exec {PLUGIN} node {NODE} -d 1h -o {directory} {SLOWLY}")
        partial = directory / f"{NODE}.partial"
        eventually(lambda: partial.exists() and partial.stat().st_size, "the stream has begun")
        return running

    def test_ctrl_c_keeps_what_arrived(self, cluster, prof, tmp_path):
        running = self.start_recording(cluster, tmp_path)
        eventually(lambda: prof.report(f"{NODE}.partial", sort=SORT).samples(
            container="shop/cart/app"), "samples have arrived")

        os.killpg(running.pid, signal.SIGINT)

        running.finish(128 + signal.SIGINT)
        assert prof.report(f"{NODE}.partial", sort=SORT).samples(container="shop/cart/app")

    def test_deadline_ends_the_pod_of_a_killed_plugin(self, cluster, tmp_path):
        self.start_recording(cluster, tmp_path).kill()
        (pod,) = cluster.get(*OF_PLUGIN)["items"]
        name = pod["metadata"]["name"]

        # Only a deadline that is set can be brought forward.
        sooner = [{"op": "replace", "path": "/spec/activeDeadlineSeconds", "value": 1}]
        assert pod["spec"]["activeDeadlineSeconds"]
        cluster.kubectl("patch", "pod", name, "-n", "prof", "--type=json", "-p", json.dumps(sooner))

        eventually(lambda: cluster.get("pod", name, "-n", "prof")["status"]["phase"] == "Failed",
                   "the kubelet has ended the pod")
        assert cluster.node.run("busybox pidof prof || true") == ""
        cluster.kubectl("delete", *OF_PLUGIN)

    def test_default_apparmor_profile_hides_the_names_of_pods(self, cluster, prof, tmp_path):
        confined = tmp_path / "confined"
        confined.write_text((DEPLOY / "kubectl-prof").read_text()
                            .replace("type: Unconfined", "type: RuntimeDefault"))

        cluster.shell(f"bash {confined} --start-timeout {PATIENCE} all -d 5 -o {tmp_path} {SLOWLY}")

        names = prof.report(f"{NODE}.prof", sort=SORT).counts("container", comm="spin")
        assert names and "shop/cart/native" not in names


class TestDaemonSet:
    ROLLED_OUT = f"kubectl rollout status -n prof daemonset/prof --timeout {PATIENCE}s"

    @pytest.fixture(scope="class", autouse=True)
    def daemonset(self, cluster):
        cluster.shell(f"kubectl apply -f {DEPLOY}/daemonset.yaml; {self.ROLLED_OUT}")
        yield
        cluster.shell(f"kubectl delete -f {DEPLOY}/daemonset.yaml --cascade=foreground")

    @pytest.fixture
    def report_with(self, cluster, prof, tmp_path):
        """Fetches the node's last minutes until they have samples with these fields."""
        def fetch(wanted):
            done = cluster.shell(f"kubectl exec -n prof {AGENT} -- /prof merge /var/lib/prof "
                                 f"--since 30m -o - >{tmp_path}/node.prof", status=None)
            report = done.returncode == 0 and prof.report("node.prof", sort=SORT)
            return report and report.samples(**wanted) and report

        return lambda **wanted: eventually(lambda: fetch(wanted), f"a sample has {wanted}")

    def test_pods_have_names_limits_and_python_frames(self, cluster, report_with):
        assert_shows_the_cart(report_with(sym="price", srcline="<string>:2"))
        assert "shop/cart/app" in cluster.shell(
            f"kubectl exec -n prof {AGENT} -- /prof report /var/lib/prof --since 10m "
            "--sort container").stdout

    def test_pod_that_came_and_went_keeps_its_name(self, cluster, report_with):
        cluster.start_pod("shop", "batch", containers=[container("job", SPIN, "200m")])
        report_with(container="shop/batch/job", sym="hot")

        cluster.shell("kubectl delete pod -n shop batch")

        eventually(lambda: report_with(container="shop/batch/job").container(
            "shop/batch/job")["exited"], "the recording says that it has exited")
        assert report_with(sym="hot").container("shop/batch/job")["limit"] == 0.2

    def test_rollout_closes_one_recording_and_goes_on(self, cluster, report_with, prof, tmp_path):
        def recordings():
            return cluster.node.run(f"ls /var/lib/prof/{NODE}-*").split()

        report_with(sym="hot")
        before = recordings()

        cluster.shell(f"kubectl rollout restart -n prof daemonset/prof; {self.ROLLED_OUT}")

        successor = cluster.shell(f"echo {AGENT}").stdout.strip().removeprefix("pod/")
        report_with(container=f"prof/{successor}/prof")
        (pod,) = cluster.pods("prof")
        assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
        assert recordings()[:len(before)] == before
        for path in recordings()[:-1]:
            (tmp_path / "closed").write_bytes(cluster.node.output(f"cat {path}"))
            assert prof.report("closed").recording["complete"]


class TestDebug:
    """Debian's kernel refuses perf events to all but a privileged container."""

    CONFINED = {**AS_NONROOT, "seccompProfile": {"type": "RuntimeDefault"}}

    @pytest.fixture
    def start_till(self, cluster, cleanup):
        """A debug container has only its pod's share of the CPU, which a sleeper makes large."""
        sleeper = {"name": "sleeper", "image": PAUSE_IMAGE, "resources": {"requests": {"cpu": 1}}}

        def start(of_pod=None, of_container=None):
            cleanup.callback(cluster.shell, "kubectl delete pod -n shop till")
            cluster.start_pod("shop", "till", securityContext=of_pod, containers=[
                {"name": "app", "image": SHOP_IMAGE, "command": TILL,
                 "securityContext": of_container}, sleeper])

        return start

    @pytest.fixture
    def debug(self, cluster):
        """Adds a container that waits, and gives the command that records in it."""
        def add(name, options):
            state = f'.status.ephemeralContainerStatuses[?(@.name=="{name}")].state.running'
            cluster.shell(f"""
                kubectl debug till -n shop --target app --image prof:{VERSION} {options} \\
                    -c {name} -i --attach=false -- /prof report -
                kubectl wait pod/till -n shop --for='jsonpath={{{state}}}' --timeout {PATIENCE}s""")
            return f"kubectl exec till -n shop -c {name} -- /prof -a -F 49 -o -"

        return add

    @pytest.fixture
    def complaint_with(self, cluster, debug):
        return lambda name, options: cluster.shell(f"{debug(name, options)} -d 10 >/dev/null",
                                                   status=None).stderr

    @pytest.fixture
    def sampler_with(self, cluster, debug, prof, tmp_path):
        """Records until there are Python's frames, and gives the sampler that took them."""
        def record(name, options):
            stream = tmp_path / name
            stream.touch()
            recorder = cluster.start_shell(f"exec {debug(name, options)} >{stream}")

            def has_python():
                assert recorder.is_running(), recorder.finish(None).stderr
                return stream.stat().st_size and prof.report(stream).samples(sym="price")

            eventually(has_python, "the recording has Python's frames")
            recorder.kill()
            return prof.report(stream).recording["sampler"]

        return record

    def test_pod_with_default_settings(self, start_till, sampler_with):
        start_till()

        assert sampler_with("plain", "") == "ptrace"
        assert sampler_with("admin", "--profile=sysadmin") == "perf"

    def test_container_of_another_user(self, start_till, complaint_with, sampler_with):
        start_till(of_container=self.CONFINED)

        assert "--profile=general" in complaint_with("plain", "")
        assert sampler_with("general", "--profile=general") == "ptrace"

    def test_pod_without_root(self, cluster, cleanup, start_till, complaint_with, sampler_with,
                              tmp_path):
        start_till(of_pod=self.CONFINED)
        assert sampler_with("restricted", "--profile=restricted") == "ptrace"

        cleanup.callback(cluster.node.run, f"echo 0 >{YAMA}")
        cluster.node.run(f"echo 1 >{YAMA}")
        as_root = tmp_path / "root.json"
        as_root.write_text('{"securityContext": {"runAsUser": 0}}')

        # Kubernetes gives the profile's capability only to root.
        assert "ptrace_scope is 1" in complaint_with("general", "--profile=general")
        assert sampler_with("root", f"--profile=general --custom {as_root}") == "ptrace"
