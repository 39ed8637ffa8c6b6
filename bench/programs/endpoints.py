"""keelson endpoints beside kube-controller-manager running the same three controllers."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench.bench import Bench
from bench.report import Row
from harness.api import Api, Json, answers, for_all
from harness.control_plane import ControlPlane, control_plane
from harness.objects import CORE, SLICES, THEN, conditions
from harness.process import Process, free_port

PODS_A_SERVICE = 20
PODS_A_NODE = 60


def pod_name(i: int) -> str:
    return f"app-{i // PODS_A_SERVICE}-7d9f8b6c54-{i:05}"


def labels_of(service: int) -> Json:
    return {"app.kubernetes.io/name": f"app-{service}", "app.kubernetes.io/part-of": "shop"}


def container(name: str, port: int) -> Json:
    probe = {"httpGet": {"path": "/healthz", "port": port}}
    return {
        "name": name,
        "image": f"registry.example/shop/{name}:1.4.2",
        "ports": [{"name": name, "containerPort": port}],
        "env": [{"name": f"SETTING_{i}", "value": f"the value of setting {i}"} for i in range(8)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
    }


def create_pod(api: Api, i: int) -> None:
    """About 7 KB, like one of a Deployment with a sidecar."""
    containers = [container("http", 8080), container("metrics", 9090)]
    labels = labels_of(i // PODS_A_SERVICE) | {"pod-template-hash": "7d9f8b6c54"}
    spec = {"nodeName": f"node-{i // PODS_A_NODE}", "containers": containers}
    api.request(
        "POST", f"{CORE}/pods", {"metadata": {"name": pod_name(i), "labels": labels}, "spec": spec}
    )
    running = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": THEN}}}
    identity = {"imageID": f"sha256:{0:064}", "containerID": f"containerd://{i:064}"}
    status = {
        "phase": "Running",
        "podIP": f"10.{1 + (i >> 16)}.{i >> 8 & 255}.{i & 255}",
        "conditions": conditions(True),
        "containerStatuses": [
            {"name": one["name"], "image": one["image"]} | running | identity for one in containers
        ],
    }
    api.patch(f"{CORE}/pods/{pod_name(i)}/status", {"status": status})


def stock(api: Api, services: range) -> None:
    pods = range(services.start * PODS_A_SERVICE, services.stop * PODS_A_SERVICE)

    def create_node(i: int) -> None:
        labels = {"topology.kubernetes.io/zone": f"zone-{i % 3}"}
        api.create("/api/v1/nodes", {"metadata": {"name": f"node-{i}", "labels": labels}})

    def create_service(i: int) -> None:
        ports = [{"name": "http", "port": 80, "targetPort": "http"}]
        spec = {"selector": labels_of(i), "ports": ports}
        api.create(f"{CORE}/services", {"metadata": {"name": f"app-{i}"}, "spec": spec})

    for_all(create_node, (i // PODS_A_NODE for i in pods if i % PODS_A_NODE == 0))
    for_all(lambda i: create_pod(api, i), pods)
    for_all(create_service, services)


class Published:
    """Each Pod's readiness, as Endpoints and as EndpointSlices last gave it."""

    def __init__(self) -> None:
        self._in_endpoints: dict[str, bool] = {}
        self._in_slices: dict[str, bool] = {}

    def count(self) -> int:
        return min(len(self._in_endpoints), len(self._in_slices))

    def readiness(self, pod: str) -> tuple[bool, bool]:
        return self._in_endpoints[pod], self._in_slices[pod]

    @contextmanager
    def watched(self, api: Api) -> Iterator["Published"]:
        def note_endpoints(_: str, endpoints: Json) -> None:
            for subset in endpoints.get("subsets", []):
                for field, is_ready in (("addresses", True), ("notReadyAddresses", False)):
                    for address in subset.get(field, []):
                        self._in_endpoints[address["targetRef"]["name"]] = is_ready

        def note_slice(_: str, endpoint_slice: Json) -> None:
            for endpoint in endpoint_slice.get("endpoints") or []:
                self._in_slices[endpoint["targetRef"]["name"]] = endpoint["conditions"]["ready"]

        with api.watch(f"{CORE}/endpoints", note_endpoints), api.watch(SLICES, note_slice):
            yield self


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mib: float
    ms_a_change: float
    writes: int


def count_writes(api: Api) -> int:
    return api.count_writes("endpoints") + api.count_writes("endpointslices")


def measure(api: Api, start: Callable[[], Process], pods: int, changes: int) -> Cost:
    """From a cluster without Endpoints or slices."""
    api.delete(f"{CORE}/endpoints")
    api.delete(SLICES)
    writes = count_writes(api)
    with Published().watched(api) as published, start() as process:

        def flip(pod: str) -> None:
            wanted = not published.readiness(pod)[0]
            api.patch(f"{CORE}/pods/{pod}/status", {"status": {"conditions": conditions(wanted)}})
            process.wait_until(
                f"{pod} to change", lambda: published.readiness(pod) == (wanted,) * 2
            )

        process.wait_until("every Pod to be published", lambda: published.count() == pods, 900)
        process.settle()
        cpu_to_start = process.cpu_seconds()
        # One at a time, so that no write can serve several.
        for i in random.Random(1).choices(range(pods), k=changes):
            flip(pod_name(i))
        process.settle()
        cpu = process.cpu_seconds()
        ms_a_change = (cpu - cpu_to_start) * 1000 / changes
        return Cost(cpu, process.peak_mib(), ms_a_change, count_writes(api) - writes)


def measure_both(bench: Bench, plane: ControlPlane, pods: int, changes: int) -> tuple[Cost, Cost]:
    def start_keelson() -> Process:
        port = free_port()
        process = plane.start([bench.keelson, "endpoints", f"--status-addr=127.0.0.1:{port}"])
        process.wait_until("keelson to be ready", lambda: answers(port, "/readyz"))
        return process

    def start_peer() -> Process:
        return plane.start_controllers("endpoint", "endpointslice", "endpointslicemirroring")

    ours = measure(plane.api, start_keelson, pods, changes)
    return ours, measure(plane.api, start_peer, pods, changes)


def run(bench: Bench) -> None:
    services, changes = bench.scaled(150), bench.scaled(1_200)
    pods = services * PODS_A_SERVICE
    with control_plane() as plane:
        stock(plane.api, range(services))
        ours, theirs = measure_both(bench, plane, pods, changes)
        rows = [
            Row("CPU, s", ours.cpu_seconds, theirs.cpu_seconds, times_less=5),
            Row("Peak memory, MiB", ours.peak_mib, theirs.peak_mib, times_less=5),
            Row("CPU a change, ms", ours.ms_a_change, theirs.ms_a_change),
            Row("Writes", ours.writes, theirs.writes, times_less=1),
        ]
        bench.report(f"{pods:,} Pods, {services:,} Services, {changes:,} readiness changes", rows)

        stock(plane.api, range(services, 10 * services))
        our_more, their_more = measure_both(bench, plane, 10 * pods, changes)
    growth = our_more.ms_a_change / ours.ms_a_change, their_more.ms_a_change / theirs.ms_a_change
    rows = [
        Row("Peak memory, MiB", our_more.peak_mib, their_more.peak_mib),
        Row("CPU a change, ms", our_more.ms_a_change, their_more.ms_a_change),
        Row("That / the cost at a tenth", *growth, at_most=1.25),
    ]
    bench.report(f"The same with {10 * pods:,} Pods and {10 * services:,} Services", rows)
