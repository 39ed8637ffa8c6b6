"""A Pod is refused, and a new namespace gets a NetworkPolicy."""

import subprocess

from harness.process import free_port
from tour.tour import Tour

POLICY = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tenants}
spec:
  rules:
    - name: pinned-images
      match: {resources: {kinds: [Pod], namespaces: [tenant-*]}}
      validate:
        failureAction: Enforce
        message: Pin the image to a version.
        pattern: {spec: {containers: [{image: "!*:latest"}]}}
    - name: default-deny
      match: {resources: {kinds: [Namespace], names: [tenant-*]}}
      generate:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        name: default-deny
        namespace: "{{request.object.metadata.name}}"
        synchronize: true
        data: {spec: {podSelector: {}, policyTypes: [Ingress]}}
"""


def visit(tour: Tour) -> None:
    tour.say("keelson policy serve enforces Kyverno's policies in the cluster.")
    crds = subprocess.check_output([tour.programs["keelson"], "policy", "crds"], text=True)
    tour.run("kubectl create -f -", crds, shown="keelson policy crds | kubectl create -f -")
    tour.run("kubectl create namespace keelson")
    address = f"127.0.0.1:{free_port()}"
    tour.start(
        "keelson policy serve --namespace keelson \\\n"
        f"--listen {address} --webhook-url https://{address}"
    )
    tour.run("kubectl create -f -", POLICY)
    tour.expect("kubectl get cpol", "True")

    tour.say("A new namespace gets its NetworkPolicy, and a Pod that breaks a rule is refused.")
    tour.run("kubectl create namespace tenant-a")
    tour.expect("kubectl get networkpolicies -n tenant-a", "default-deny")
    tour.expect(
        "kubectl run web -n tenant-a --image web:latest --dry-run=server",
        "was blocked",
        "Pin the image",
    )
