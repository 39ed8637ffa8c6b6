"""Many Pods, stored straight in etcd, which is several times faster than the API."""

import base64
import hashlib
import http.client
import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from bench.apps import pod_of
from harness.api import Api, Json, for_all
from harness.control_plane import ControlPlane
from harness.objects import THEN
from harness.process import RunError

PODS_AN_APP = 20
PODS_A_NAMESPACE = 200
PODS_A_NODE = 50


def _digest(*seed: object) -> str:
    return hashlib.sha256(repr(seed).encode()).hexdigest()


def namespace_of(i: int) -> str:
    return f"team-{i // PODS_A_NAMESPACE}"


def name_of(i: int) -> str:
    return f"app-{i // PODS_AN_APP}-{_digest(i // PODS_AN_APP)[:10]}-{i:05x}"


def path_of(i: int) -> str:
    return f"/api/v1/namespaces/{namespace_of(i)}/pods/{name_of(i)}"


def node_count(pods: int) -> int:
    """Pod `i` is on the node `i % node_count(pods)`."""
    return max(1, pods // PODS_A_NODE)


def _template() -> Json:
    """A Pod with a sidecar, which comes to 6 KB."""
    containers = [
        {
            "name": name,
            "image": "image",
            "ports": [{"name": name, "containerPort": port}],
            "env": [{"name": f"SETTING_{i}", "value": "value"} for i in range(3)],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
            "readinessProbe": {"httpGet": {"path": "/healthz", "port": port}},
        }
        for name, port in (("http", 8080), ("metrics", 9090))
    ]
    return {"metadata": {"labels": {}}, "spec": {"containers": containers}}


def _model(api: Api, pod: Json) -> Json:
    """That Pod as it runs, with the server's own defaults and managedFields."""
    pod["metadata"]["name"] = "model"
    pod["metadata"]["labels"] |= {"app": "app", "pod-template-hash": "hash"}
    pods = "/api/v1/namespaces/default/pods"
    api.create(pods, pod)
    running = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": THEN}}}
    status = {
        "phase": "Running",
        "podIP": "10.0.0.1",
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": THEN}
            for kind in ("Initialized", "PodScheduled", "ContainersReady", "Ready")
        ],
        "containerStatuses": [{"name": one["name"]} | running for one in pod["spec"]["containers"]],
    }
    model = dict(json.loads(api.request("PATCH", f"{pods}/model/status", {"status": status})))
    api.delete(f"{pods}/model")
    del model["metadata"]["resourceVersion"]
    return model


def _make_unique(pod: Json, i: int, nodes: int) -> None:
    """What differs between real Pods is random here too, so that they compress no better."""
    app = i // PODS_AN_APP
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name_of(i)[:-6]}
    labels = {"app": f"app-{app}", "pod-template-hash": _digest(app)[:10]}
    pod["metadata"] |= {
        "name": name_of(i),
        "namespace": namespace_of(i),
        "uid": str(uuid.UUID(_digest(i, "uid")[:32])),
        "labels": pod["metadata"]["labels"] | labels,
        "ownerReferences": [owner | {"uid": str(uuid.UUID(_digest(app, "uid")[:32]))}],
    }
    pod["spec"]["nodeName"] = f"node-{i % nodes}"
    address = f"10.{1 + (i >> 16)}.{i >> 8 & 255}.{i & 255}"
    pod["status"] |= {"podIP": address, "podIPs": [{"ip": address}]}
    states = pod["status"]["containerStatuses"]
    for container, state in zip(pod["spec"]["containers"], states, strict=True):
        name = container["name"]
        state["image"] = container["image"]
        state["imageID"] = f"registry.example/app-{app}/{name}@sha256:{_digest(app, name)}"
        state["containerID"] = f"containerd://{_digest(i, name, 'id')}"


def _fill_template(pod: Json, app: int) -> None:
    for container in pod["spec"]["containers"]:
        name = container["name"]
        container["image"] = f"registry.example/app-{app}/{name}:1.{app % 17}"
        for setting in container["env"]:
            setting["value"] = _digest(app, name, setting["name"])[:24]


def _give_history(pod: Json, i: int) -> None:
    """Each Pod has started at a time of its own, in a sandbox of its own."""
    born = 1_700_000_000 + int(_digest(i, "born")[:6], 16)

    def after(seconds: int) -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(born + seconds))

    pod["metadata"]["creationTimestamp"] = pod["status"]["startTime"] = after(0)
    pod["metadata"]["annotations"]["cni.example/sandbox"] = _digest(i, "sandbox")
    for step, entry in enumerate(pod["metadata"]["managedFields"]):
        entry["time"] = after(step * (i % 40))
    for step, condition in enumerate(pod["status"]["conditions"]):
        condition["lastTransitionTime"] = after(step * (i % 13))
    for state in pod["status"]["containerStatuses"]:
        state["state"]["running"]["startedAt"] = after(i % 29)


def _give_to(replica_set: Json, pod: Json) -> None:
    owner = {field: replica_set["metadata"][field] for field in ("name", "uid")}
    pod["metadata"]["ownerReferences"][0] |= owner | {"controller": True}
    pod["metadata"]["labels"] = replica_set["spec"]["template"]["metadata"]["labels"]


def _store(plane: ControlPlane, pods: Iterable[Json]) -> None:
    """Returns once the API server's cache has them all."""
    key = ""
    with closing(http.client.HTTPConnection("127.0.0.1", plane.etcd_port, timeout=60)) as etcd:
        for pod in pods:
            key = "{namespace}/{name}".format_map(pod["metadata"])
            put = {"key": f"/registry/pods/{key}", "value": json.dumps(pod, separators=(",", ":"))}
            body = {name: base64.b64encode(text.encode()).decode() for name, text in put.items()}
            etcd.request("POST", "/v3/kv/put", json.dumps(body).encode())
            response = etcd.getresponse()
            if (reply := response.read()) and response.status != 200:
                raise RunError(f"etcd refused a Pod: {reply[:500]!r}")
    last = f"/api/v1/namespaces/{key.replace('/', '/pods/')}?resourceVersion=0"
    plane.api_server.wait_until("the Pods to be cached", lambda: plane.api.has(last))


def stock_pods(
    plane: ControlPlane, count: int, make_owners: Callable[[], list[Json]] = list
) -> None:
    """Pods of one template.

    `make_owners` runs once the namespaces exist, and may give a ReplicaSet for each app.
    """
    for_all(plane.api.create_namespace, {namespace_of(i) for i in range(count)})
    owners = make_owners()
    pod = _model(plane.api, _template())

    def pods() -> Iterator[Json]:
        for i in range(count):
            _fill_template(pod, i // PODS_AN_APP)
            _make_unique(pod, i, node_count(count))
            if owners:
                _give_to(owners[i // PODS_AN_APP], pod)
            yield pod

    _store(plane, pods())


def stock_varied_pods(plane: ControlPlane, count: int, nodes: int | None = None) -> None:
    """Each app's Pods have containers, settings, volumes and metadata of their own."""
    for_all(plane.api.create_namespace, {namespace_of(i) for i in range(count)})

    def pods() -> Iterator[Json]:
        for first in range(0, count, PODS_AN_APP):
            pod = _model(plane.api, pod_of(first // PODS_AN_APP))
            for i in range(first, min(count, first + PODS_AN_APP)):
                _make_unique(pod, i, nodes or node_count(count))
                _give_history(pod, i)
                yield pod

    _store(plane, pods())
