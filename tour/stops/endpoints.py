"""A Service's slice follows the readiness of its Pod."""

import json

from tour.tour import Tour

WORKLOAD = """
{apiVersion: v1, kind: Node, metadata: {name: worker}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {nodeName: worker, containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
"""

SLICE = """kubectl get endpointslices -l kubernetes.io/service-name=web -o jsonpath=\\
'{range ..endpoints[*]}{.addresses[0]} ready={.conditions.ready}{end}'"""


def report_status(tour: Tour, is_ready: bool) -> None:
    status = {"podIP": "10.1.0.7", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
    tour.run(
        f"kubectl patch pod web --subresource=status -p \\\n'{json.dumps({'status': status})}'"
    )


def visit(tour: Tour) -> None:
    tour.say("keelson endpoints keeps Endpoints and EndpointSlices.")
    tour.start("keelson endpoints")
    tour.run("kubectl create -f -", WORKLOAD)

    tour.say("There is no kubelet here, so kubectl reports the Pod's status. The slice follows it.")
    report_status(tour, is_ready=True)
    tour.expect(SLICE, "10.1.0.7 ready=true")
    report_status(tour, is_ready=False)
    tour.expect(SLICE, "10.1.0.7 ready=false")
