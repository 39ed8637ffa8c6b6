"""keelson proxy over ten members, which are contexts of one stocked API server."""

import json
import statistics
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bench.bench import Bench
from bench.pods import PODS_AN_APP, name_of, stock_varied_pods
from bench.report import Row
from harness.api import Api, Json, answers
from harness.control_plane import ControlPlane, control_plane
from harness.objects import make_reader
from harness.process import Process, RunError, free_port

MEMBERS = [f"member-{i}" for i in range(10)]
PODS = "/api/v1/pods?resourceVersion=0"
MERGED = f"/clusters/-{PODS}"
# Karmada's proxying path asks the members; this one is its cache.
KARMADA = "/apis/search.karmada.io/v1alpha1/search/cache/api/v1/pods?resourceVersion=0"


@dataclass
class Server:
    process: Process
    api: Api

    def count(self, path: str) -> int:
        return self.api.request("GET", path).count(b'"nodeName":')

    def list_us(self, path: str, objects: int, times: int = 3) -> float:
        """CPU for each listed object."""
        before = self.process.cpu_seconds()
        for _ in range(times):
            if self.count(path) != objects:
                raise RunError(f"{path} does not list {objects} Pods")
        return (self.process.cpu_seconds() - before) * 1e6 / times / objects

    def search_ms(self, path: str, selector: str, objects: int, times: int = 21) -> float:
        """The median CPU time of a search, which runs on one thread."""
        costs = []
        for _ in range(times):
            before = self.process.cpu_seconds()
            if self.count(f"{path}&labelSelector={quote(selector)}") != objects:
                raise RunError(f"{selector} does not find {objects} Pods")
            costs.append(self.process.cpu_seconds() - before)
        return statistics.median(costs) * 1000


def start_fleet(bench: Bench, plane: ControlPlane, token: str) -> Server:
    config = json.loads(plane.kubeconfig.read_text())
    config["contexts"] = [config["contexts"][0] | {"name": name} for name in MEMBERS]
    contexts = plane.folder / "members.json"
    contexts.write_text(json.dumps(config))
    port, status = free_port(), free_port()
    process = plane.start(
        [
            bench.keelson,
            "proxy",
            f"--member-contexts={contexts}",
            "--member-cache=pods",
            f"--listen=127.0.0.1:{port}",
            f"--status-addr=127.0.0.1:{status}",
            f"--tls-cert-file={plane.certificate}",
            f"--tls-private-key-file={plane.key}",
        ]
    )
    process.wait_until("the proxy to be ready", lambda: answers(status, "/readyz"))
    return Server(process, Api(port, plane.certificate, token))


def define(plane: ControlPlane, group: str, plural: str, kind: str, objects: list[Json]) -> None:
    """Karmada's own API server serves these kinds; here a CRD stands in for it."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"plural": plural, "kind": kind},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    plane.api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    path = f"/apis/{group}/v1alpha1/{plural}"
    plane.api_server.wait_until(f"{kind} to be served", lambda: plane.api.has(path))
    for each in objects:
        plane.api.create(path, {"apiVersion": f"{group}/v1alpha1", "kind": kind} | each)


def start_karmada(binary: Path, plane: ControlPlane) -> Server:
    data = {"token": plane.token, "caBundle": plane.certificate.read_text()}
    secret = {"metadata": {"name": "member"}, "stringData": data}
    plane.api.create("/api/v1/namespaces/default/secrets", secret)
    reference = {"namespace": "default", "name": "member"}
    cluster = {
        "spec": {"apiEndpoint": f"https://127.0.0.1:{plane.port}", "secretRef": reference},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }
    clusters = [cluster | {"metadata": {"name": name}} for name in MEMBERS]
    define(plane, "cluster.karmada.io", "clusters", "Cluster", clusters)
    spec = {"targetCluster": {}, "resourceSelectors": [{"apiVersion": "v1", "kind": "Pod"}]}
    registry = {"metadata": {"name": "pods"}, "spec": spec}
    define(plane, "search.karmada.io", "resourceregistries", "ResourceRegistry", [registry])
    port = free_port()
    process = plane.start(
        [
            binary,
            *(
                f"--{use}kubeconfig={plane.kubeconfig}"
                for use in ("", "authentication-", "authorization-")
            ),
            "--authentication-skip-lookup",
            f"--etcd-servers=http://127.0.0.1:{plane.etcd_port}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={plane.certificate}",
            f"--tls-private-key-file={plane.key}",
        ]
    )
    return Server(process, Api(port, plane.certificate, plane.token))


def measure(server: Server, path: str, pods: int) -> list[float]:
    """CPU for each listed object, a search by label, and memory."""
    found = min(pods, PODS_AN_APP) * len(MEMBERS)

    def is_loaded() -> bool:
        try:
            return server.count(f"{path}&labelSelector=app%3Dapp-0") == found
        except (RunError, OSError):
            return False

    server.process.wait_until("every member to be loaded", is_loaded, 1800)
    return [
        server.list_us(path, pods * len(MEMBERS)),
        server.search_ms(path, "app=app-0", found),
        server.process.peak_mib(),
    ]


def run(bench: Bench) -> None:
    pods = bench.scaled(10_000)
    binary = bench.peer("KARMADA_SEARCH")
    with control_plane() as plane:
        token = make_reader(plane.api)
        stock_varied_pods(plane, pods)
        ours = start_fleet(bench, plane, token)
        with ours.process:
            listing, by_label, memory = measure(ours, MERGED, pods)
            single = ours.list_us(f"/clusters/{MEMBERS[0]}{PODS}", pods, 3 * len(MEMBERS))
            by_name = ours.search_ms(MERGED, f"search.keelson.dev/name={name_of(0)}", len(MEMBERS))
        theirs = measure(start_karmada(binary, plane), KARMADA, pods) if binary else [None] * 3
    rows = [
        Row("Merged LIST, CPU-µs an object", listing, theirs[0]),
        Row("The same, over one cluster's figure", listing / single, at_most=2),
        Row("Search by label, CPU-ms", by_label, theirs[1], at_most=20),
        Row("Search by part of a name, CPU-ms", by_name, at_most=20),
        Row("Peak memory, MiB", memory, theirs[2], at_most=250),
    ]
    beside = "beside karmada-search" if binary else "karmada-search not run"
    bench.report(f"{pods * len(MEMBERS):,} varied Pods over {len(MEMBERS)} members, {beside}", rows)
