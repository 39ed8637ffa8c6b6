"""Where the objects are that benchmarks and soaks both use, and how to make and check them."""

import base64

from harness.api import Api, Json
from harness.control_plane import ControlPlane

CORE = "/api/v1/namespaces/default"
NAMESPACES = "/api/v1/namespaces"
POLICIES = "/apis/kyverno.io/v1/clusterpolicies"
SECRETS = "/api/v1/namespaces/default/secrets"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
THEN = "2025-01-01T00:00:00Z"


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def conditions(is_ready: bool) -> list[Json]:
    states = {"Initialized": True, "PodScheduled": True}
    states |= {"ContainersReady": is_ready, "Ready": is_ready}
    return [
        {"type": kind, "status": str(holds), "lastTransitionTime": THEN}
        for kind, holds in states.items()
    ]


def make_reader(api: Api) -> str:
    """A ServiceAccount's token. Unlike an administrator's, its requests need reviews."""
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    rbac = "/apis/rbac.authorization.k8s.io/v1"
    named = {"metadata": {"name": "reader"}}
    api.create(accounts, named)
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]}
    api.create(f"{rbac}/clusterroles", named | {"rules": [rule]})
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "reader"}],
    }
    api.create(f"{rbac}/clusterrolebindings", named | binding)
    token = api.create(f"{accounts}/reader/token", {"spec": {"expirationSeconds": 86400}})
    return str(token["status"]["token"])


def policies_are_ready(plane: ControlPlane) -> bool:
    return all(
        any(condition["status"] == "True" for condition in policy["status"]["conditions"])
        if "status" in policy
        else False
        for policy in plane.api.get(POLICIES)["items"]
    )
