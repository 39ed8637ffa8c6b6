"""A Deployment is rolled to a new image, one Pod at a time."""

import json
from typing import Any

from harness.process import wait_until
from tour.tour import Tour

PODS = "kubectl get pods -n store -o custom-columns=NAME:.metadata.name,IMAGE:..image,\\\n"
PODS += "READY:.status.conditions[0].status"
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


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
    tour.say("keelson controller-manager runs workloads, and collects garbage and namespaces.")
    tour.start(
        "keelson controller-manager --secure-port=0 \\\n"
        "--controllers=deployment,replicaset,garbagecollector,namespace"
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
