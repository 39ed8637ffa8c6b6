"""From the last release's chart and image to today's, back again, and off the cluster."""

import json

from e2e.cluster import Cluster, eventually, is_ready, require
from e2e.steps.chart import CHART, PROGRAMS, VALUES, check_programs, helm, install_chart

# Work that is done once: a generated object that its user deletes, and a mutation that adds a mark
# each time that it runs. Neither covers existing objects, since such a rule runs at every start.
ONE_TIME_WORK = """
apiVersion: v1
kind: ConfigMap
metadata: {name: marks, namespace: tenant-old}
data: {marks: "-"}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: once}
spec:
  rules:
    - name: welcome
      match: {any: [resources: {kinds: [Namespace], names: [tenant-old]}]}
      generate:
        apiVersion: v1
        kind: ConfigMap
        name: welcome
        namespace: tenant-old
        data: {data: {text: hello}}
    - name: mark
      match: {any: [resources: {kinds: [Namespace], names: [tenant-old]}]}
      mutate:
        targets: [{apiVersion: v1, kind: ConfigMap, name: marks, namespace: tenant-old}]
        patchStrategicMerge: {data: {marks: "{{target.data.marks}}x"}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: tenant-old, labels: {team: a}}
spec: {selector: {app: web}, ports: [port: 80]}
"""
OLD = "namespaces/tenant-old"
KEPT = [
    *(f"/api/v1/{OLD}/{kind}" for kind in ("secrets", "configmaps", "endpoints")),
    f"/apis/networking.k8s.io/v1/{OLD}/networkpolicies",
    f"/apis/discovery.k8s.io/v1/{OLD}/endpointslices",
    f"/apis/wgpolicyk8s.io/v1alpha2/{OLD}/policyreports",
    "/api/v1/namespaces/keelson/secrets?fieldSelector=metadata.name=keelson-policy-tls",
]


def versions(cluster: Cluster) -> set[tuple[str, str, str]]:
    return {
        (path, item["metadata"]["name"], item["metadata"]["resourceVersion"])
        for path in KEPT
        for item in cluster.items(path)
    }


def check_after_change(cluster: Cluster, namespace: str) -> None:
    """Once the old Pods have gone, the new leaders show on a new namespace that they work."""
    pods = "/api/v1/namespaces/keelson/pods"
    eventually("the old Pods to go", lambda: len(cluster.items(pods)) == 2 * len(PROGRAMS))
    check_programs(cluster, namespace)
    spec = {"selector": {"app": "web"}, "ports": [{"port": 80}]}
    service = {"metadata": {"name": "late", "labels": {"team": "a"}}, "spec": spec}
    cluster.api.create(f"/api/v1/namespaces/{namespace}/services", service)
    for kind in (
        "discovery.k8s.io/v1/{}/endpointslices",
        "wgpolicyk8s.io/v1alpha2/{}/policyreports",
    ):
        await_any(cluster, "/apis/" + kind.format(f"namespaces/{namespace}"))


def await_any(cluster: Cluster, path: str) -> None:
    eventually(path, lambda: cluster.items(path))


def install_last_release(cluster: Cluster) -> None:
    image = {"image": VALUES["image"] | {"tag": "released"}}
    install_chart(cluster, "released/chart", VALUES | image)
    check_programs(cluster, "tenant-old")
    cluster.apply(ONE_TIME_WORK)
    policy = "/apis/kyverno.io/v1/clusterpolicies/once"
    eventually("the policy", lambda: is_ready(cluster.api.get(policy)))
    cluster.api.patch(f"/api/v1/{OLD}", {"metadata": {"labels": {"written": "once"}}})
    maps = f"/api/v1/{OLD}/configmaps"
    eventually("the mark", lambda: "x" in cluster.api.get(f"{maps}/marks")["data"]["marks"])
    eventually("the generated ConfigMap", lambda: cluster.api.has(f"{maps}/welcome"))
    for path in KEPT:
        await_any(cluster, path)
    check_after_change(cluster, "tenant-settled")
    cluster.api.delete(f"{maps}/welcome")


def require_same(cluster: Cluster, before: set[tuple[str, str, str]]) -> None:
    changed = versions(cluster) ^ before
    require(not changed, f"these were written, made or deleted: {sorted(changed)}")


def upgrade_rewrites_nothing(cluster: Cluster) -> None:
    before = versions(cluster)
    helm("upgrade", "keelson", CHART, "--values=-", stdin=json.dumps(VALUES))
    check_after_change(cluster, "tenant-upgraded")
    require_same(cluster, before)


def rollback_rewrites_nothing(cluster: Cluster) -> None:
    before = versions(cluster)
    helm("rollback", "keelson")
    check_after_change(cluster, "tenant-rolled-back")
    require_same(cluster, before)


def uninstall_leaves_the_data(cluster: Cluster) -> None:
    before = versions(cluster)
    helm("uninstall", "keelson")
    eventually("the Pods to go", lambda: not cluster.items("/api/v1/namespaces/keelson/pods"))
    for kind in ("validating", "mutating"):
        left = cluster.items(f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations")
        require(not left, f"a {kind} webhook is left, and nothing answers it")
    require_same(cluster, before)
    require(cluster.api.has("/apis/kyverno.io/v1/clusterpolicies/tenants"), "the policy has gone")
