"""A Deployment is rolled to a new image, a claim is bound, and a Node gets a range."""

import json
from typing import Any

from harness.process import wait_until
from tour.tour import Tour

PODS = "kubectl get pods -n store -o custom-columns=NAME:.metadata.name,IMAGE:..image,\\\n"
PODS += "READY:.status.conditions[0].status"
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}

STORAGE_AND_NODE = """
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /disk}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: store}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
{apiVersion: v1, kind: Node, metadata: {name: new}}
"""


def start_pods(tour: Tour, count: int) -> None:
    """Plays the kubelet for that many new Pods, each as soon as it exists."""
    pods = "/api/v1/namespaces/store/pods"

    def pending() -> list[Any]:
        found = tour.plane.api.get(pods)["items"]
        return [pod["metadata"]["name"] for pod in found if pod["status"]["phase"] == "Pending"]

    for _ in range(count):
        wait_until("a new Pod", pending, 120)
        name = pending()[0]
        tour.run(
            f"kubectl patch pod -n store {name} --subresource=status -p '{json.dumps(READY)}'",
            shown=f"kubectl patch pod -n store {name} --subresource=status ...  # it is ready",
        )


def visit(tour: Tour) -> None:
    tour.say(
        "keelson controller-manager takes the place of kube-controller-manager. Here it runs all "
        "the default controllers but those for endpoints, which have a stop of their own."
    )
    tour.start(
        "keelson controller-manager --secure-port=0 \\\n"
        "  --allocate-node-cidrs --cluster-cidr=10.244.0.0/16 \\\n"
        "  '--controllers=*,-endpoint,-endpointslice,-endpointslicemirroring'"
    )
    tour.run("kubectl create namespace store")
    tour.run("kubectl create deployment -n store web --image=web:1 --replicas=2")
    tour.say("There is no kubelet here, so kubectl reports that the Pods are ready.")
    start_pods(tour, 2)
    tour.run("kubectl rollout status -n store deployment/web --timeout=120s")

    tour.say("A new image is rolled out. No old Pod goes until a new one is ready.")
    tour.run("kubectl set image -n store deployment/web web=web:2")
    tour.expect(PODS, "web:1", "web:2")
    tour.expect("keelson controller-manager explain -n store deployment/web", "waits for")
    start_pods(tour, 2)
    tour.run("kubectl rollout status -n store deployment/web --timeout=120s")
    tour.expect(PODS, "web:2")

    tour.say("Deleting the Deployment takes its ReplicaSets and Pods with it.")
    tour.run("kubectl delete deployment -n store web --cascade=foreground")
    tour.expect("kubectl get replicasets,pods -n store", "No resources found")

    tour.say("A claim is bound and counts against a quota, and a Node gets a range for its Pods.")
    tour.run("kubectl create -f -", STORAGE_AND_NODE)
    tour.run("kubectl create quota -n store disks --hard=requests.storage=10Gi")
    tour.expect("kubectl get pvc -n store", "Bound")
    tour.expect("kubectl get quota -n store", "1Gi/10Gi")
    tour.expect("kubectl get node new -o jsonpath={.spec.podCIDR}", "10.244.0.0/24")
