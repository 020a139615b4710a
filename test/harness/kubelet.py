"""A whole cluster of one node: the control plane on loopback, and the kubelet in a guest."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.build import ROOT, make
from harness.containerd import write_image
from harness.guest import X86_64, unpacked
from harness.kubernetes import LOOPBACK, TOOLS, Cluster, free_ports
from harness.process import Process, Processes, Result
from harness.system import PATIENCE, System, eventually

NODE = "node-3"
PAUSE_IMAGE = "localhost/pause:1"
# In QEMU's own network, which ends in QEMU. The guest reaches nothing but the API server.
GUEST_ADDRESS, SERVER_ADDRESS = "10.0.2.15", "10.0.2.100"
CONTAINERD_CONFIG = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
POD_NETWORK = {"cniVersion": "1.0.0", "name": "pods", "plugins": [
    {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
# With an external cloud provider, the kubelet leaves its node's address to us.
KUBELET_SERVICE = """
[Service]
ExecStart=/usr/bin/kubelet --config /etc/kubelet.json --kubeconfig /etc/kubeconfig \\
    --cloud-provider external
"""
START_NODE = f"""
    busybox ip address add {GUEST_ADDRESS}/24 dev eth0
    busybox ip link set eth0 up
    systemctl start containerd
    for image in /images/*; do ctr --namespace k8s.io images import $image; done
    systemctl start kubelet
"""


def kubelet_config(port: int) -> dict[str, object]:
    return {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "port": port, "cgroupDriver": "systemd", "makeIPTablesUtilChains": False,
            "runtimeRequestTimeout": "10m", "authorization": {"mode": "AlwaysAllow"},
            "authentication": {"x509": {"clientCAFile": "/etc/cluster.pem"},
                               "webhook": {"enabled": False}}}


class OneNodeCluster(Cluster):
    """`images` are archives, which containerd imports. `node` is the kubelet's machine."""

    def __init__(self, processes: Processes, images: Sequence[Path]) -> None:
        super().__init__(processes, "--allow-privileged", "--kubelet-client-key=key.pem",
                         "--kubelet-client-certificate=certificate.pem")
        client = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        self.start_server("kube-scheduler", *client)
        self.start_server("kube-controller-manager", *client, "--node-monitor-grace-period=1h",
                          "--controllers=daemonset,garbagecollector,nodelifecycle")
        self.node = self._boot_node(images)
        self.node.run(START_NODE)
        self._admit_node()

    def _boot_node(self, images: Sequence[Path]) -> System:
        (port,) = free_ports(1)
        busybox = unpacked(X86_64, "busybox-static") / "bin/busybox"
        pause = write_image(PAUSE_IMAGE, {"/sleep": busybox}, self.directory / "pause",
                            entrypoint=["/sleep", "1d"])
        files: dict[str, Path | str] = {
            "/usr/bin/kubelet": TOOLS / "kubelet", "/etc/cluster.pem": self.certificate,
            "/etc/kubeconfig": self.kubeconfig_for(SERVER_ADDRESS),
            "/etc/kubelet.json": json.dumps(kubelet_config(port)),
            "/etc/systemd/system/kubelet.service": KUBELET_SERVICE,
            "/etc/containerd/config.toml": CONTAINERD_CONFIG,
            "/etc/cni/net.d/pods.conflist": json.dumps(POD_NETWORK),
            **{f"/images/{index}.tar": image for index, image in enumerate([pause, *images])}}
        network = (f"user,id=net,restrict=on,hostfwd=tcp:{LOOPBACK}:{port}-{GUEST_ADDRESS}:{port},"
                   f"guestfwd=tcp:{SERVER_ADDRESS}:{self.port}"
                   f"-cmd:{busybox} nc {LOOPBACK} {self.port}")
        return System(self._processes, NODE, files,
                      ["-netdev", network, "-device", "virtio-net,netdev=net,romfile="])

    def _admit_node(self) -> None:
        """Does what a cloud provider would."""
        eventually(lambda: bool(self.get("nodes")["items"]), "the node has registered")
        addresses = {"status": {"addresses": [{"type": "InternalIP", "address": LOOPBACK}]}}
        self.kubectl("patch", "node", NODE, "--subresource=status", "-p", json.dumps(addresses))
        self.kubectl("taint", "node", NODE, "node.cloudprovider.kubernetes.io/uninitialized-")
        eventually(lambda: not self.get("node", NODE)["spec"].get("taints"), "the node is ready")

    def shell(self, script: str, status: int | None = 0, **env: str) -> Result:
        """Runs a user's commands, with kubectl, the plug-in and prof on the PATH."""
        running = self.start_shell(script, **env)
        eventually(lambda: not running.is_running(), f"this has ended: {script}")
        return running.finish(status)

    def start_shell(self, script: str, **env: str) -> Process:
        """Its output must fit a pipe."""
        environment = self.environment(ROOT / "deploy", make("prof").parent)
        return self._processes.start("bash", "-ec", script, env={**environment, **env})

    def start_pod(self, namespace: str, name: str, **spec: object) -> None:
        spec["terminationGracePeriodSeconds"] = 0
        self.create("Pod", name, "-n", namespace, spec=spec)
        self.shell(f"kubectl wait -n {namespace} pod/{name} --for=condition=Ready "
                   f"--timeout={PATIENCE}s")

    def get(self, *args: str) -> Any:
        return json.loads(self.kubectl("get", "-o", "json", *args).stdout)
