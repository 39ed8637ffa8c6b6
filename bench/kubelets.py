"""A cluster for simulated kubelets, and the program kubelet_load, which plays them."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import apps
from bench.pods import PODS_AN_APP, namespace_of, path_of, stock_varied_pods
from harness.api import Json, for_all
from harness.control_plane import ControlPlane
from harness.process import Command, RunError, find_program, wait_until

PODS_A_KUBELET = 10
RESOURCES = "pods,nodes,services,secrets,configmaps,runtimeclasses,csidrivers"
SERVICES = "/api/v1/services?fieldSelector=spec.clusterIP!%3DNone"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
CSI_DRIVERS = "/apis/storage.k8s.io/v1/csidrivers"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


def pods_on(node: int) -> str:
    return f"/api/v1/pods?fieldSelector=spec.nodeName%3Dnode-{node}"


def _only(name: str, collection: str) -> str:
    return f"{collection}?fieldSelector=metadata.name%3D{name}"


def _openssl(*arguments: str | Path) -> None:
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


class Authority:
    """Signs the kubelets' certificates. Its key is RSA, as kubeadm's is."""

    def __init__(self, folder: Path) -> None:
        self.certificate, key = folder / "ca.crt", folder / "ca.key"
        request = "req -x509 -nodes -days 2 -newkey rsa:2048 -subj /CN=kubernetes"
        _openssl(*request.split(), "-out", self.certificate, "-keyout", key)
        self.with_key = folder / "ca.pem"
        self.with_key.write_text(self.certificate.read_text() + key.read_text())

    def issue(self, node: int) -> Path:
        """A file with the certificate and its key."""
        file, key = (self.with_key.with_name(f"node-{node}.{end}") for end in ("pem", "key"))
        request = "req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        request += f" -subj /O=system:nodes/CN=system:node:node-{node}"
        _openssl(*request.split(), "-CA", self.with_key, "-out", file, "-keyout", key)
        file.write_text(file.read_text() + key.read_text())
        return file


def stock_cluster(plane: ControlPlane, nodes: int) -> None:
    """Nodes, their Pods, and the Services, Secrets and ConfigMaps of those."""
    api, pods = plane.api, nodes * PODS_A_KUBELET
    stock_varied_pods(plane, pods, nodes)

    def create_app(first_pod: int) -> None:
        app, inside = first_pod // PODS_AN_APP, f"/api/v1/namespaces/{namespace_of(first_pod)}"
        api.create(f"{inside}/services", apps.service_of(app))
        if apps.has_secret(app):
            api.create(f"{inside}/secrets", apps.secret_of(app))
        if apps.has_config_map(app):
            api.create(f"{inside}/configmaps", apps.config_map_of(app))

    for_all(create_app, range(0, pods, PODS_AN_APP))
    for_all(lambda node: api.create("/api/v1/nodes", apps.node_of(node)), range(nodes))
    root = {"metadata": {"name": apps.ROOT_CA}, "data": {"ca.crt": plane.certificate.read_text()}}
    for namespace in {namespace_of(i) for i in range(pods)}:
        api.create(f"/api/v1/namespaces/{namespace}/configmaps", root)
    api.create(RUNTIME_CLASSES, {"metadata": {"name": "sandbox"}, "handler": "sandbox"})
    api.create(CSI_DRIVERS, {"metadata": {"name": "disks.example"}, "spec": {}})
    api.create(LEASES, {"metadata": {"name": "node-0"}})


def plan_of(node: int, nodes: int) -> Json:
    """A kubelet has five watches of its own, and one for each Secret and ConfigMap of its Pods."""
    name = f"node-{node}"
    watches = {_only(name, "/api/v1/nodes"), pods_on(node), SERVICES}
    watches |= {f"{RUNTIME_CLASSES}?", f"{CSI_DRIVERS}?"}
    for pod in range(node, nodes * PODS_A_KUBELET, nodes):
        app, inside = pod // PODS_AN_APP, f"/api/v1/namespaces/{namespace_of(pod)}"
        watches.add(_only(apps.ROOT_CA, f"{inside}/configmaps"))
        if apps.has_secret(app):
            watches.add(_only(f"app-{app}", f"{inside}/secrets"))
        if apps.has_config_map(app):
            watches.add(_only(f"app-{app}", f"{inside}/configmaps"))
    reads = [f"/api/v1/nodes/{name}?resourceVersion=0", f"{pods_on(node)}&resourceVersion=0"]
    return {"node": name, "watches": sorted(watches), "reads": reads}


def one_of_each_resource() -> dict[str, str]:
    """The paths of objects that the first kubelet sees, by the collections that it watches."""
    inside = f"/api/v1/namespaces/{namespace_of(0)}"
    return {
        pods_on(0): path_of(0),
        _only("node-0", "/api/v1/nodes"): "/api/v1/nodes/node-0",
        SERVICES: f"{inside}/services/app-0",
        _only("app-0", f"{inside}/secrets"): f"{inside}/secrets/app-0",
        _only("app-0", f"{inside}/configmaps"): f"{inside}/configmaps/app-0",
        f"{RUNTIME_CLASSES}?": f"{RUNTIME_CLASSES}/sandbox",
        f"{CSI_DRIVERS}?": f"{CSI_DRIVERS}/disks.example",
    }


@dataclass
class Driver:
    """A running kubelet_load. Its main.go lists the commands."""

    child: subprocess.Popen[str]
    # Those of all its kubelets.
    watches: list[str]

    def ask(self, command: str = "status") -> Json:
        if self.child.stdin and self.child.stdout and self.child.poll() is None:
            print(command, file=self.child.stdin, flush=True)
            if line := self.child.stdout.readline():
                return dict(json.loads(line))
        raise RunError(f"kubelet_load exited with {self.child.wait()}")

    def wait_for(self, **counts: int) -> Json:
        """Until its status has these."""
        try:
            wait_until(f"the kubelets' {counts}", lambda: counts.items() <= self.ask().items())
        except RunError as error:
            raise RunError(f"{error}; their status is {self.ask()}") from error
        return self.ask()


def build_driver(folder: Path) -> Path:
    program, source = folder / "kubelet_load", Path(__file__).with_name("kubelet_load")
    command: Command = [find_program("go"), "build", "-buildvcs=false", "-o", program]
    if subprocess.run(command, cwd=source, check=False).returncode:
        raise RunError(f"{source} does not build")
    return program


@contextmanager
def driver(
    program: Command, plane: ControlPlane, authority: Authority, port: int, plan: list[Json]
) -> Iterator[Driver]:
    """It has made its certificates, and sent nothing yet."""
    file = plane.folder / "plan.json"
    file.write_text(json.dumps(plan))
    command = [*program, f"-port={port}", f"-authority={plane.certificate}"]
    command += [f"-signer={authority.with_key}", f"-plan={file}"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            running = Driver(child, [path for kubelet in plan for path in kubelet["watches"]])
            running.ask()
            yield running
        finally:
            child.kill()
