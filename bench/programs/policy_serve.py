"""keelson policy serve: what a review costs, and its memory beside many objects.

policy_cluster.py runs it beside Kyverno. The policies are those of bench/programs/policy.py.
"""

import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path

from bench.bench import Bench
from bench.programs.policy import find_policies, pod
from bench.report import Row
from harness.api import Json, answers, for_all
from harness.control_plane import ControlPlane, control_plane, kubectl, output_of, wait_for_crds
from harness.objects import POLICIES, policies_are_ready
from harness.process import Process, RunError, find_program, free_port

RATE = 2_000
DISTINCT_PODS = 100


def serve(bench: Bench, plane: ControlPlane, port: int, status: int = 0) -> Process:
    status = status or free_port()
    process = plane.start(
        [
            *(bench.keelson, "policy", "serve", "--namespace=keelson"),
            f"--listen=127.0.0.1:{port}",
            f"--webhook-url=https://127.0.0.1:{port}",
            f"--status-addr=127.0.0.1:{status}",
        ]
    )
    process.wait_until("keelson to be ready", lambda: answers(status, "/readyz"))
    return process


def review_of(subject: Json) -> str:
    request = {
        "uid": subject["metadata"]["uid"],
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "name": subject["metadata"]["name"],
        "namespace": subject["metadata"]["namespace"],
        "operation": "CREATE",
        "userInfo": {"username": "developer", "groups": ["system:authenticated"]},
        "object": subject,
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return json.dumps(review)


def reviews(plane: ControlPlane) -> str:
    """Of Pods as the API server has them at admission, with their defaults and managedFields."""
    pods = "".join(pod(index * 50 + index % 2) for index in range(DISTINCT_PODS))
    for team in range(2):
        plane.api.create_namespace(f"team-{team}")
    flags = ("--dry-run=server", "--validate=false", "--show-managed-fields", "-ojson")
    printed = kubectl(plane, "create", "-f-", *flags, stdin=pods)
    return "\n".join(review_of(json.loads(f"{text}\n}}")) for text in printed.split("\n}\n")[:-1])


def measure_reviews(bench: Bench, plane: ControlPlane, policies: list[Path], folder: Path) -> None:
    driver, authority, file = folder / "load", folder / "ca.crt", folder / "reviews"
    source = Path(__file__).parent.parent / "review_load/main.go"
    if subprocess.run([find_program("go"), "build", "-o", driver, source], check=False).returncode:
        raise RunError(f"{source} does not build")
    file.write_text(reviews(plane))
    auditing = "\n---\n".join(path.read_text() for path in policies)
    kubectl(plane, "create", "-f-", stdin=auditing.replace(": Audit", ": Enforce"))
    port, count = free_port(), bench.scaled(20 * RATE)
    with serve(bench, plane, port) as keelson:
        keelson.wait_until("the policies to be ready", lambda: policies_are_ready(plane))
        secret = plane.api.get("/api/v1/namespaces/keelson/secrets/keelson-policy-tls")
        authority.write_bytes(base64.b64decode(secret["data"]["ca.crt"]))
        keelson.settle()
        before = keelson.cpu_seconds()
        flags = (f"-port={port}", f"-rate={RATE}", f"-count={count}")
        seen = json.loads(
            output_of(plane, [driver, *flags, f"-authority={authority}", f"-reviews={file}"])
        )
        cost = (keelson.cpu_seconds() - before) * 1e3 / count
        if not 0 < seen["denied"] < count:
            raise RunError(f"{seen['denied']} of {count} reviews were denied")
        bench.report(
            f"{len(policies)} Pod Security policies, {RATE:,} reviews a second,"
            f" {seen['denied'] / count:.0%} denied",
            [
                Row("CPU ms a review, with TLS", cost, at_most=0.3),
                Row("Median ms", seen["p50"]),
                Row("99th percentile ms", seen["p99"], at_most=5),
                Row("Peak MiB", keelson.peak_mib()),
            ],
        )
        plane.api.delete(POLICIES)


def generating_policy() -> Json:
    def rule(name: str, api_version: str, kind: str, content: Json) -> Json:
        target = {"apiVersion": api_version, "kind": kind, "name": name, "synchronize": True}
        return {
            "name": name,
            "match": {"resources": {"kinds": ["Namespace"], "names": ["tenant-*"]}},
            "generate": target | {"namespace": "{{request.object.metadata.name}}"} | content,
        }

    deny = {"data": {"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}}
    rules = [
        rule("deny", "networking.k8s.io/v1", "NetworkPolicy", deny),
        rule("settings", "v1", "ConfigMap", {"clone": {"namespace": "default", "name": "map-0"}}),
    ]
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "tenants"},
        "spec": {"generateExisting": True, "rules": rules},
    }


def measure_generation(bench: Bench, plane: ControlPlane) -> None:
    api, namespaces, maps = plane.api, bench.scaled(1_000), bench.scaled(9_000)

    def create_map(index: int) -> None:
        body = {"metadata": {"name": f"map-{index}"}, "data": {"text": "x" * 2_000}}
        api.create("/api/v1/namespaces/default/configmaps", body)

    for_all(create_map, range(maps))
    for_all(api.create_namespace, (f"tenant-{index}" for index in range(namespaces)))
    made: set[str] = set()

    def note(_: str, target: Json) -> None:
        made.add(target["metadata"]["uid"])

    ours = "?labelSelector=generate.kyverno.io/policy-name"
    with (
        serve(bench, plane, free_port()) as keelson,
        api.watch(f"/api/v1/configmaps{ours}", note),
        api.watch(f"/apis/networking.k8s.io/v1/networkpolicies{ours}", note),
    ):
        # Until the new port is registered, the policy's own review fails.
        keelson.wait_until("the policy to be accepted", lambda: is_accepted(plane))
        keelson.wait_until("every target", lambda: len(made) == 2 * namespaces)
        keelson.settle()
        bench.report(
            f"Two targets in each of {namespaces:,} namespaces, beside {maps:,} ConfigMaps",
            [
                Row("CPU seconds", keelson.cpu_seconds()),
                Row("Peak MiB", keelson.peak_mib(), at_most=40),
            ],
        )


def is_accepted(plane: ControlPlane) -> bool:
    try:
        plane.api.create(POLICIES, generating_policy())
    except RunError as error:
        if "failed calling webhook" not in str(error):
            raise
        return False
    return True


def run(bench: Bench) -> None:
    with control_plane() as plane, tempfile.TemporaryDirectory() as folder:
        plane.api.create_namespace("keelson")
        kubectl(plane, "create", "-f-", stdin=output_of(plane, [bench.keelson, "policy", "crds"]))
        wait_for_crds(plane)
        if conformance := os.environ.get("KEELSON_CONFORMANCE"):
            policies = find_policies(Path(conformance, "kyverno/classic/policies/pod-security"))
            measure_reviews(bench, plane, policies, Path(folder))
        else:
            print("\nSkipped reviews: KEELSON_CONFORMANCE is not set.", flush=True)
        measure_generation(bench, plane)
