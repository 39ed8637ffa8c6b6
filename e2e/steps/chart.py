"""The chart's programs, as Pods behind real Services."""

import http.client
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from e2e.cluster import Cluster, eventually, is_ready, require, run
from e2e.configuration import PKI, STATIC_POD, WEBHOOK_CLIENT
from e2e.steps.controllers import starts_of_db
from harness.api import Json, RefusalError
from harness.process import RunError

PROGRAMS = ("endpoints", "replicate", "policy", "proxy")
CHART = "keelson/deploy/chart"
VALUES: Json = {
    "image": {"repository": "localhost/keelson", "pullPolicy": "Never"},
    "replicate": {"enabled": True},
    "policy": {"enabled": True},
    "proxy": {"enabled": True, "tlsSecret": "proxy-tls"},
    "endpoints": {"enabled": True},
}
POLICY = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tenants}
spec:
  rules:
    - name: team
      match: {any: [resources: {kinds: [Service], namespaces: [tenant-*]}]}
      validate: {failureAction: Enforce, pattern: {metadata: {labels: {team: "?*"}}}}
    - name: default-deny
      match: {any: [resources: {kinds: [Namespace], names: [tenant-*]}]}
      generate:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        name: default-deny
        namespace: "{{request.object.metadata.name}}"
        synchronize: true
        data: {spec: {podSelector: {}, policyTypes: [Ingress]}}
---
apiVersion: v1
kind: Secret
metadata: {name: key, annotations: {replicator.v1.mittwald.de/replicate-to: "tenant-.*"}}
stringData: {text: hello}
"""


def helm(*arguments: str, stdin: str = "") -> None:
    run("helm", *arguments, "--namespace=keelson", "--wait", "--timeout=4m", stdin=stdin)


def install_chart(cluster: Cluster, chart: str, values: Json) -> None:
    # The chart's `endpoints` takes the place of these three.
    others = "tokencleaner,-endpoint,-endpointslice,-endpointslicemirroring"
    STATIC_POD.write_text(STATIC_POD.read_text().replace("tokencleaner", others))
    mirror = "/api/v1/namespaces/kube-system/pods/kube-controller-manager-node1"
    eventually("the new flags", lambda: others in json.dumps(cluster.api.get(mirror)["spec"]))

    cluster.api.create_namespace("keelson")
    pair = [f"--cert={PKI}/apiserver.crt", f"--key={PKI}/apiserver.key"]
    run("kubectl", "create", "secret", "tls", "proxy-tls", "-n", "keelson", *pair)
    helm("install", "keelson", chart, "--values=-", stdin=json.dumps(values))
    cluster.api.create_namespace("tenant-probe")
    # kube-proxy routes to the webhook up to a second after its Pods are ready.
    dry_run = ("kubectl", "apply", "--dry-run=server", "--filename=-")
    eventually("the API server to reach the webhook", lambda: run(*dry_run, stdin=POLICY))
    cluster.apply(POLICY)


def install(cluster: Cluster) -> None:
    client = {"clientCAConfigMap": "kube-root-ca.crt", "clientNames": [f"kube-{WEBHOOK_CLIENT}"]}
    install_chart(cluster, CHART, VALUES | {"policy": VALUES["policy"] | client})
    # An answer of any kind shows that the Service works, so that the refusals are the webhook's.
    eventually(
        "the webhook", lambda: through_service(cluster, "keelson-policy", "/", WEBHOOK_CLIENT)
    )
    for stranger in (None, "front-proxy-client"):
        status = through_service(cluster, "keelson-policy", "/", stranger)[0]
        require(status in (401, 403), f"the webhook answered {status} to {stranger}")


def through_service(
    cluster: Cluster, service: str, path: str, certificate: str | None = None
) -> tuple[int, bytes]:
    """The server's certificate is not for the Service's address, and is not checked."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if certificate:
        tls.load_cert_chain(f"{PKI}/{certificate}.crt", f"{PKI}/{certificate}.key")
    address = cluster.service_address("keelson", service)
    with closing(http.client.HTTPSConnection(address, context=tls, timeout=5)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {cluster.token}"})
        reply = connection.getresponse()
        return reply.status, reply.read()


def admits(cluster: Cluster, namespace: str, labels: dict[str, str]) -> bool:
    """A failure that is not the policy's verdict is raised."""
    spec = {"type": "ExternalName", "externalName": "example.com"}
    service = {"metadata": {"name": "web", "labels": labels}, "spec": spec}
    try:
        cluster.api.create(f"/api/v1/namespaces/{namespace}/services?dryRun=All", service)
    except RefusalError as refusal:
        if "denied the request" not in str(refusal):
            raise
        return False
    return True


def check_programs(cluster: Cluster, namespace: str) -> None:
    """In a new namespace, whose name starts with `tenant-`."""
    api = cluster.api
    eventually(
        "the policy", lambda: is_ready(api.get("/apis/kyverno.io/v1/clusterpolicies/tenants"))
    )
    # The API server learns of a webhook a moment after it is registered.
    eventually("a denial", lambda: not admits(cluster, "tenant-probe", {}))
    api.create_namespace(namespace)
    require(admits(cluster, namespace, {"team": "a"}), "a Service with a team was denied")
    generated = f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies/default-deny"
    eventually("the generated NetworkPolicy", lambda: api.has(generated))
    copy = f"/api/v1/namespaces/{namespace}/secrets/key"
    eventually("the copy of the Secret", lambda: api.get(copy)["data"] == {"text": "aGVsbG8="})
    listing = "/api/v1/namespaces?resourceVersion=0"
    eventually(
        "the proxy to list the namespace",
        lambda: f'"{namespace}"'.encode() in through_service(cluster, "keelson-proxy", listing)[1],
    )


def each_program_does_its_job(cluster: Cluster) -> None:
    check_programs(cluster, f"tenant-{cluster.boot}")


def policy_server_restarts_under_load(cluster: Cluster) -> None:
    stop = threading.Event()

    def load() -> int:
        requests, deadline = 0, time.monotonic() + 600
        while not stop.wait(0.02) and time.monotonic() < deadline:
            require(admits(cluster, "tenant-1", {"team": "a"}), "a good Service was denied")
            require(not admits(cluster, "tenant-1", {}), "a bad Service was admitted")
            requests += 2
        return requests

    def pods() -> set[str]:
        path = "/api/v1/namespaces/keelson/pods?labelSelector=app.kubernetes.io/name=keelson-policy"
        return {pod["metadata"]["name"] for pod in cluster.items(path)}

    old = pods()
    with ThreadPoolExecutor(3) as pool:
        loads = [pool.submit(load) for _ in range(3)]
        try:
            run("kubectl", "rollout", "restart", "-n", "keelson", "deployment/keelson-policy")
            cluster.await_rollout("keelson", "deployment/keelson-policy")
            eventually("the old Pods to go", lambda: not old & pods())
        finally:
            stop.set()
        requests = sum(each.result() for each in loads)
    if requests < 20:
        raise RunError(f"only {requests} requests were made")
    print(f"{requests} requests, none failed", end=": ")


def cluster_comes_back(cluster: Cluster) -> None:
    """Until the kubelet reports, the Pods' status is that from before the power failed."""

    def have_restarted() -> bool:
        pods = cluster.items("/api/v1/namespaces/keelson/pods")
        return len(pods) == 2 * len(PROGRAMS) and all(
            is_ready(pod) and pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods
        )

    eventually("every Pod to run again", have_restarted)
    eventually("the StatefulSet's data", lambda: starts_of_db(cluster) == ["one", *["two"] * 3])
