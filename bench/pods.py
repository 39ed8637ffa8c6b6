"""Many Pods of 6 KB, stored straight in etcd, which is several times faster than the API."""

import base64
import hashlib
import http.client
import json
import uuid
from collections.abc import Callable
from contextlib import closing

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


def _model(api: Api) -> Json:
    """A running Pod with a sidecar, with the server's own defaults and managedFields."""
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
    metadata = {"name": "model", "labels": {"app": "app", "pod-template-hash": "hash"}}
    pods = "/api/v1/namespaces/default/pods"
    api.create(pods, {"metadata": metadata, "spec": {"containers": containers}})
    running = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": THEN}}}
    status = {
        "phase": "Running",
        "podIP": "10.0.0.1",
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": THEN}
            for kind in ("Initialized", "PodScheduled", "ContainersReady", "Ready")
        ],
        "containerStatuses": [{"name": one["name"]} | running for one in containers],
    }
    api.patch(f"{pods}/model/status", {"status": status})
    model = api.get(f"{pods}/model")
    api.delete(f"{pods}/model")
    del model["metadata"]["resourceVersion"]
    return model


def _make_unique(pod: Json, i: int, nodes: int) -> None:
    """What differs between real Pods is random here too, so that they compress no better."""
    app = i // PODS_AN_APP
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name_of(i)[:-6]}
    pod["metadata"] |= {
        "name": name_of(i),
        "namespace": namespace_of(i),
        "uid": str(uuid.UUID(_digest(i, "uid")[:32])),
        "labels": {"app": f"app-{app}", "pod-template-hash": _digest(app)[:10]},
        "ownerReferences": [owner | {"uid": str(uuid.UUID(_digest(app, "uid")[:32]))}],
    }
    pod["spec"]["nodeName"] = f"node-{i % nodes}"
    address = f"10.{1 + (i >> 16)}.{i >> 8 & 255}.{i & 255}"
    pod["status"] |= {"podIP": address, "podIPs": [{"ip": address}]}
    states = pod["status"]["containerStatuses"]
    for container, state in zip(pod["spec"]["containers"], states, strict=True):
        name = container["name"]
        container["image"] = state["image"] = f"registry.example/app-{app}/{name}:1.{app % 17}"
        state["imageID"] = f"registry.example/app-{app}/{name}@sha256:{_digest(app, name)}"
        state["containerID"] = f"containerd://{_digest(i, name, 'id')}"
        for setting in container["env"]:
            setting["value"] = _digest(app, name, setting["name"])[:24]


def _give_to(replica_set: Json, pod: Json) -> None:
    owner = {field: replica_set["metadata"][field] for field in ("name", "uid")}
    pod["metadata"]["ownerReferences"][0] |= owner | {"controller": True}
    pod["metadata"]["labels"] = replica_set["spec"]["template"]["metadata"]["labels"]


def stock_pods(
    plane: ControlPlane, count: int, make_owners: Callable[[], list[Json]] = list
) -> None:
    """Returns once the API server's cache has them all.

    `make_owners` runs once the namespaces exist, and may give a ReplicaSet for each app.
    """
    for_all(plane.api.create_namespace, {namespace_of(i) for i in range(count)})
    owners = make_owners()
    pod = _model(plane.api)
    with closing(http.client.HTTPConnection("127.0.0.1", plane.etcd_port, timeout=60)) as etcd:
        for i in range(count):
            _make_unique(pod, i, node_count(count))
            if owners:
                _give_to(owners[i // PODS_AN_APP], pod)
            key = f"/registry/pods/{namespace_of(i)}/{name_of(i)}"
            put = {"key": key, "value": json.dumps(pod, separators=(",", ":"))}
            body = {name: base64.b64encode(text.encode()).decode() for name, text in put.items()}
            etcd.request("POST", "/v3/kv/put", json.dumps(body).encode())
            response = etcd.getresponse()
            if (reply := response.read()) and response.status != 200:
                raise RunError(f"etcd refused a Pod: {reply[:500]!r}")
    last = f"{path_of(count - 1)}?resourceVersion=0"
    plane.api_server.wait_until("the Pods to be cached", lambda: plane.api.has(last))
