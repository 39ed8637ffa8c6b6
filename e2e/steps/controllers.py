"""keelson as the cluster's only controller manager, with kubeadm's manifest."""

import threading
from datetime import UTC, datetime

from e2e.cluster import Cluster, eventually, fetch, is_ready, require, run
from e2e.configuration import BOOTSTRAP_TOKEN, NODE, STATIC_POD, command_of
from e2e.files import BUSYBOX
from harness.api import Json

LEASES = "/apis/coordination.k8s.io/v1/namespaces"
TOKEN_ID = BOOTSTRAP_TOKEN.partition(".")[0]
# Each start adds its version to a file on the volume, and serves that.
STATEFUL_SET = f"""
apiVersion: v1
kind: PersistentVolume
metadata: {{name: disk}}
spec:
  capacity: {{storage: 1Gi}}
  accessModes: [ReadWriteOnce]
  hostPath: {{path: /var/lib/disk, type: DirectoryOrCreate}}
---
apiVersion: v1
kind: Service
metadata: {{name: db}}
spec: {{selector: {{app: db}}, ports: [port: 80]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{name: db}}
spec:
  selector: {{matchLabels: {{app: db}}}}
  template:
    metadata: {{labels: {{app: db}}}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations:
        - {{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute,
           tolerationSeconds: 1}}
      containers:
        - name: db
          image: {BUSYBOX}
          command: [sh, -c, 'echo $VERSION >>/data/starts; exec httpd -f -h /data']
          env: [{{name: VERSION, value: one}}]
          volumeMounts: [{{name: data, mountPath: /data}}]
  volumeClaimTemplates:
    - metadata: {{name: data}}
      spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}
"""


def starts_of_db(cluster: Cluster) -> list[str]:
    return fetch(cluster.service_address("default", "db"), 80, "/starts").split()


def issued_to(cluster: Cluster, user: str) -> bool:
    requests = cluster.items("/apis/certificates.k8s.io/v1/certificatesigningrequests")
    return any(
        each["spec"]["username"] == user and "certificate" in each["status"] for each in requests
    )


def kubelet_joins_through_the_proxy(cluster: Cluster) -> None:
    def has_joined() -> bool:
        node = cluster.api.get(f"/api/v1/nodes/{NODE}")
        return is_ready(node) and "podCIDR" in node["spec"] and "taints" not in node["spec"]

    eventually("the Node to be ready, with a range and no taint", has_joined)
    require(issued_to(cluster, f"system:bootstrap:{TOKEN_ID}"), "the token got no certificate")
    info = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
    eventually("a signature", lambda: cluster.api.get(info)["data"][f"jws-kubeconfig-{TOKEN_ID}"])


def kubelet_renews_its_certificate(cluster: Cluster) -> None:
    eventually("a renewal", lambda: issued_to(cluster, f"system:node:{NODE}"))


def stateful_set_keeps_its_data(cluster: Cluster) -> None:
    cluster.apply(STATEFUL_SET)
    eventually("the first version", lambda: starts_of_db(cluster) == ["one"])
    run("kubectl", "set", "env", "statefulset/db", "VERSION=two")
    cluster.await_rollout("default", "statefulset/db")
    eventually("both versions in the file", lambda: starts_of_db(cluster) == ["one", "two"])


def keep_spare_node_alive(cluster: Cluster, stop: threading.Event) -> None:
    while not stop.wait(5):
        renewal = {"spec": {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}}
        cluster.api.patch(f"{LEASES}/kube-node-lease/leases/spare", renewal)


def stopped_kubelet_has_its_pods_evicted(cluster: Cluster) -> None:
    # While every Node is down nothing is evicted, so a second one only pretends to be up.
    name = {"metadata": {"name": "spare"}}
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    cluster.api.create("/api/v1/nodes", {**name, "spec": {"unschedulable": True}, "status": status})
    cluster.api.create(f"{LEASES}/kube-node-lease/leases", name)
    stop = threading.Event()
    renewer = threading.Thread(target=keep_spare_node_alive, args=(cluster, stop), daemon=True)
    renewer.start()

    def pod() -> Json:
        return cluster.api.get("/api/v1/namespaces/default/pods/db-0")

    cluster.kubelet.stop()
    eventually("the eviction", lambda: "deletionTimestamp" in pod()["metadata"])
    reasons = [condition.get("reason") for condition in pod()["status"]["conditions"]]
    require("DeletionByTaintManager" in reasons, f"its conditions have the reasons {reasons}")
    require(not is_ready(pod()), "the Pod on the stopped Node is still ready")
    cluster.start_kubelet()
    eventually("a new Pod", lambda: starts_of_db(cluster) == ["one", "two", "two"])
    stop.set()
    renewer.join()
    cluster.api.delete("/api/v1/nodes/spare")


def original_takes_over_and_restarts_nothing(cluster: Cluster) -> None:
    def holder() -> str:
        lease = cluster.api.get(f"{LEASES}/kube-system/leases/kube-controller-manager")
        return str(lease["spec"].get("holderIdentity", ""))

    def containers() -> set[tuple[str, str]]:
        return {
            (pod["metadata"]["name"], status["containerID"])
            for namespace in ("default", "keelson")
            for pod in cluster.items(f"/api/v1/namespaces/{namespace}/pods")
            for status in pod["status"].get("containerStatuses", [])
            if "deletionTimestamp" not in pod["metadata"]
        }

    def generations() -> dict[str, int]:
        return {
            each["metadata"]["uid"]: each["metadata"].get("generation", 0)
            for kind in ("replicasets", "statefulsets", "controllerrevisions")
            for each in cluster.items(f"/apis/apps/v1/{kind}")
            if each["metadata"]["namespace"] != "after"
        }

    before, keelson = (containers(), generations()), holder()
    cluster.launch([*command_of(STATIC_POD), "--secure-port=0"])
    STATIC_POD.unlink()
    eventually("the original to lead", lambda: holder() not in ("", keelson))
    # Its queues are in order, so by the end of this rollout it has been through the older objects.
    cluster.api.create_namespace("after")
    run("kubectl", "create", "deployment", "web", "-n", "after", f"--image={BUSYBOX}")
    cluster.await_rollout("after", "deployment/web")
    after = containers(), generations()
    require(after == before, f"it changed {before} to {after}")
