"""What the benchmarks of the controller manager do to a cluster, and what that costs."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from bench.pods import PODS_AN_APP, namespace_of, node_count, path_of, stock_pods
from bench.programs.endpoints import container
from harness.api import Api, Json, for_all
from harness.control_plane import ControlPlane
from harness.objects import THEN
from harness.process import Process

DEPLOYMENTS = "/apis/apps/v1/deployments"
NODES = 40
WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mib: float
    seconds: float = 0
    writes: int = 0
    server_cpu_seconds: float = 0


def deployments_in(app: int) -> str:
    return f"/apis/apps/v1/namespaces/{namespace_of(app * PODS_AN_APP)}/deployments"


def create_deployment(api: Api, app: int) -> None:
    labels = {"app": f"app-{app}"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container("http", 8080)]}}
    spec = {"replicas": PODS_AN_APP, "selector": {"matchLabels": labels}, "template": template}
    api.create(deployments_in(app), {"metadata": {"name": f"app-{app}"}, "spec": spec})


def report_readiness(api: Api, pod: str, is_ready: bool) -> None:
    ready = {"type": "Ready", "status": str(is_ready), "lastTransitionTime": THEN}
    api.patch(f"{pod}/status", {"status": {"phase": "Running", "conditions": [ready]}})


def run_pod(api: Api, path: str, pod: Json) -> None:
    """Binds it, and reports it as a kubelet does: first as starting, and then as ready."""
    about, spec = pod["metadata"], pod["spec"]["containers"][0]
    target = {"name": f"node-{int(about['uid'][:4], 16) % NODES}"}
    api.create(f"{path}/binding", {"metadata": {"name": about["name"]}, "target": target})
    starting: Json = {"waiting": {"reason": "ContainerCreating"}}
    for is_ready, state in ((False, starting), (True, {"running": {"startedAt": THEN}})):
        conditions = [
            {"type": kind, "status": str(is_ready), "lastTransitionTime": THEN}
            for kind in ("PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")
        ]
        running = {"name": spec["name"], "image": spec["image"], "ready": is_ready, "state": state}
        status = {"conditions": conditions, "containerStatuses": [running], "startTime": THEN}
        phase = "Running" if is_ready else "Pending"
        api.patch(f"{path}/status", {"status": status | {"phase": phase}})


@contextmanager
def kubelet(api: Api) -> Iterator[set[str]]:
    """Stands in for the scheduler and the kubelets. It gives the Pods whose deletion it ended."""
    ended: set[str] = set()
    for_all(
        lambda i: api.create("/api/v1/nodes", {"metadata": {"name": f"node-{i}"}}), range(NODES)
    )
    with ThreadPoolExecutor(4) as pool:

        def act(event: str, pod: Json) -> None:
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
            if event == "ADDED":
                pool.submit(run_pod, api, path, pod)
            elif (
                event == "MODIFIED" and "deletionTimestamp" in pod["metadata"] and path not in ended
            ):
                ended.add(path)
                pool.submit(api.delete, f"{path}?gracePeriodSeconds=0")

        with api.watch("/api/v1/pods", act):
            yield ended


@contextmanager
def ready_replicas(api: Api) -> Iterator[dict[str, tuple[int, int]]]:
    """By name, each Deployment's generation and ready Pods, while it has no old or extra Pod."""
    seen: dict[str, tuple[int, int]] = {}

    def note(_: str, deployment: Json) -> None:
        status = deployment["status"]
        is_rolled = status.get("replicas") == status.get("updatedReplicas") == PODS_AN_APP
        ready = status.get("readyReplicas", 0) if is_rolled else 0
        seen[deployment["metadata"]["name"]] = (status.get("observedGeneration", 0), ready)

    with api.watch(DEPLOYMENTS, note):
        yield seen


def count_writes(api: Api) -> int:
    """Of every kind, but for bindings, Pods' statuses and the API server's own Lease."""
    return sum(
        int(float(line.rpartition(" ")[2]))
        for line in api.request("GET", "/metrics").decode().splitlines()
        if line.startswith("apiserver_request_total{")
        and any(f'verb="{verb}"' in line for verb in WRITES)
        and ',resource="leases"' not in line
        and 'subresource="binding"' not in line
        and not (',resource="pods"' in line and 'subresource="status"' in line)
    )


def idle(process: Process, seconds: float) -> Cost:
    """Its CPU time is for a minute."""
    process.settle()
    before = process.cpu_seconds()
    time.sleep(seconds)
    return Cost((process.cpu_seconds() - before) * 60 / seconds, process.resident_mib())


def roll_out(plane: ControlPlane, process: Process, apps: int) -> Cost:
    """Creates so many Deployments, and gives a fifth of them a new template."""
    api = plane.api
    for_all(api.create_namespace, {namespace_of(app * PODS_AN_APP) for app in range(apps)})
    process.settle()
    rolled = range(0, apps, 5)
    change = {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}}
    with kubelet(api) as ended, ready_replicas(api) as seen:

        def await_all(some: range, generation: int) -> None:
            def is_ready(app: int) -> bool:
                observed, ready = seen.get(f"app-{app}", (0, 0))
                return observed >= generation and ready == PODS_AN_APP

            process.wait_until("the rollouts", lambda: all(map(is_ready, some)), 900)

        writes, server_cpu = count_writes(api), plane.api_server.cpu_seconds()
        cpu, began = process.cpu_seconds(), time.monotonic()
        for_all(lambda app: create_deployment(api, app), range(apps))
        await_all(range(apps), 1)
        before = {app: seen[f"app-{app}"][0] for app in rolled}
        for_all(lambda app: api.patch(f"{deployments_in(app)}/app-{app}", change), rolled)
        await_all(rolled, max(before.values()) + 1)
        seconds = time.monotonic() - began
        process.settle()
        return Cost(
            cpu_seconds=process.cpu_seconds() - cpu,
            peak_mib=process.peak_mib(),
            seconds=seconds,
            server_cpu_seconds=plane.api_server.cpu_seconds() - server_cpu,
            writes=count_writes(api) - writes - apps - len(rolled) - len(ended),
        )


def stock_deployments(plane: ControlPlane, apps: int) -> None:
    """With their ReplicaSets, their ready Pods and the Nodes of those, and every status settled."""
    api, pods = plane.api, apps * PODS_AN_APP

    def make_replica_sets() -> list[Json]:
        for_all(lambda app: create_deployment(api, app), range(apps))
        found: dict[str, Json] = {}

        def note(_: str, replica_set: Json) -> None:
            found[replica_set["metadata"]["labels"]["app"]] = replica_set

        with (
            plane.start_controllers("deployment") as process,
            api.watch("/apis/apps/v1/replicasets", note),
        ):
            process.wait_until("the ReplicaSets", lambda: len(found) == apps, 900)
        return [found[f"app-{app}"] for app in range(apps)]

    nodes = [{"metadata": {"name": f"node-{i}"}} for i in range(node_count(pods))]
    for_all(lambda node: api.create("/api/v1/nodes", node), nodes)
    stock_pods(plane, pods, make_replica_sets)
    controllers = ("deployment", "replicaset", "serviceaccount", "root-ca-cert-publisher", "ttl")
    with plane.start_controllers(*controllers) as process, ready_replicas(api) as seen:
        process.wait_until(
            "the Deployments", lambda: all(ready == PODS_AN_APP for _, ready in seen.values()), 900
        )


def change_pods(plane: ControlPlane, process: Process, apps: int, changes: int) -> Cost:
    """Its CPU time is for one change of a Pod's readiness, until the Deployment shows it."""
    api = plane.api
    with ready_replicas(api) as seen:

        def flip(pod: int) -> None:
            def report(is_ready: bool) -> None:
                report_readiness(api, path_of(pod), is_ready)
                name, wanted = f"app-{pod // PODS_AN_APP}", PODS_AN_APP - (not is_ready)
                process.wait_until(f"{name} to change", lambda: seen[name][1] == wanted, 900)

            report(False)
            report(True)

        # The first shows that the caches have loaded.
        flip(0)
        process.settle()
        before = process.cpu_seconds()
        pairs = random.Random(1).choices(range(apps * PODS_AN_APP), k=max(1, changes // 2))
        for pod in pairs:
            flip(pod)
        process.settle()
        return Cost((process.cpu_seconds() - before) / (2 * len(pairs)), process.peak_mib())
