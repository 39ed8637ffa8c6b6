"""Verifying signed images: `policy apply` beside the Kyverno CLI, and the server's cache.

It all runs in a network namespace with only loopback. The program signed_registry, which is built
beside keelson, signs the images under a test Sigstore and serves them.
"""

import base64
import http.client
import json
import multiprocessing
import re
import ssl
import tempfile
import urllib.request
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

from bench.bench import Bench
from bench.programs.policy_serve import review_of, serve
from bench.report import Row
from harness.api import Json
from harness.control_plane import ControlPlane, control_plane, kubectl, output_of
from harness.network import isolate_network
from harness.objects import POLICIES, policies_are_ready
from harness.process import Command, Process, RunError, free_port, run_measured

AT_ONCE = 100


def policy_for(trust: Json, form: str) -> Json:
    logs = {
        "rekor": {"url": f"http://{trust['host']}", "pubkey": trust["rekorKey"]},
        "ctlog": {"pubkey": trust["ctLogKey"]},
    }
    identity = {field: trust[field] for field in ("subject", "issuer", "roots")}
    key = {"publicKeys": trust["key"]}
    entry = {"keyless": identity | logs} if form == "keyless" else {"keys": key | logs}
    check = {
        "imageReferences": [f"{trust['host']}/*"],
        "failureAction": "Enforce",
        "attestors": [{"entries": [entry]}],
    }
    rule = {
        "name": "signed",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "verifyImages": [check],
    }
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "images"},
        "spec": {"background": False, "rules": [rule]},
    }


def pod_of(image: str, index: int = 0) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"web-{index}", "namespace": "default", "uid": f"uid-{index}"},
        "spec": {"containers": [{"name": "web", "image": image}]},
    }


def measure_uncached(bench: Bench, trust: Json, count: int, folder: Path) -> None:
    """Every Pod has an image of its own. The cost of a run with one Pod is taken off."""
    policy, pods, peer = folder / "policy.yaml", folder / "pods.yaml", bench.peer("KYVERNO")

    def seconds(program: Command, form: str, number: int) -> float:
        images = (f"{trust['host']}/app:{form}-{index}" for index in range(number))
        pods.write_text("\n---\n".join(map(json.dumps, map(pod_of, images, range(number)))))
        done = run_measured([*program, "apply", policy, "-r", pods, "--registry"])
        passed = re.search(r"^pass: (\d+), fail: 0, warn: 0, error: 0", done.output, re.MULTILINE)
        if not passed or int(passed[1]) < number:
            raise RunError(
                f"{program[0]} did not verify all:\n{(done.output + done.errors)[-2000:]}"
            )
        return done.cpu_seconds

    def cost(program: Command, form: str) -> float:
        return (seconds(program, form, count) - seconds(program, form, 1)) * 1e3 / (count - 1)

    rows = []
    for form, title in (("with-key", "with a key"), ("keyless", "keyless")):
        policy.write_text(json.dumps(policy_for(trust, form)))
        ours, theirs = cost([bench.keelson, "policy"], form), cost([peer], form) if peer else None
        rows.append(Row(f"CPU ms a Pod, {title}", ours, theirs, times_less=4))
    bench.report(f"{count:,} Pods, each with another signed image", rows)


class Webhook:
    """A connection to keelson, such as the API server has."""

    def __init__(self, port: int, context: ssl.SSLContext) -> None:
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
        self.connection.connect()

    def admit(self, kind: str, image: str) -> Json:
        # The Pod is never created, so keelson would otherwise keep looking for it, to report on it.
        review = json.loads(review_of(pod_of(image)))
        review["request"]["dryRun"] = True
        self.connection.request(
            "POST",
            f"/{kind}/fail?timeout=30s",
            json.dumps(review),
            {"Content-Type": "application/json"},
        )
        response: Json = json.load(self.connection.getresponse())["response"]
        if not response["allowed"]:
            raise RunError(f"{image} was refused: {response}")
        return response


def verifications(status_port: int) -> float:
    with urllib.request.urlopen(f"http://127.0.0.1:{status_port}/metrics") as reply:
        lines = reply.read().decode().splitlines()
    name = "keelson_policy_image_verifications_total"
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def measure_cached(bench: Bench, plane: ControlPlane, trust: Json) -> None:
    plane.api.create_namespace("keelson")
    kubectl(plane, "create", "-f-", stdin=output_of(plane, [bench.keelson, "policy", "crds"]))
    kubectl(plane, "wait", "--for=condition=Established", "crd", "--all")
    plane.api.create(POLICIES, policy_for(trust, "keyless"))
    port, status_port, count = free_port(), free_port(), bench.scaled(5_000)
    tagged = f"{trust['host']}/app:keyless-0"
    with serve(bench, plane, port, status_port) as keelson:
        keelson.wait_until("the policy to be ready", lambda: policies_are_ready(plane))
        secret = plane.api.get("/api/v1/namespaces/keelson/secrets/keelson-policy-tls")
        context = ssl.create_default_context(
            cadata=base64.b64decode(secret["data"]["ca.crt"]).decode()
        )
        together = Barrier(AT_ONCE, timeout=60)

        def admit_with_others(_: int) -> Json:
            webhook = Webhook(port, context)
            together.wait()
            return webhook.admit("mutate", tagged)

        with ThreadPoolExecutor(AT_ONCE) as threads:
            first, *_ = threads.map(admit_with_others, range(AT_ONCE))
        caused = verifications(status_port)
        patch = json.loads(base64.b64decode(first["patch"]))
        pinned = next(change["value"] for change in patch if change["path"].endswith("/image"))
        webhook = Webhook(port, context)

        def cost(kind: str, image: str) -> float:
            keelson.settle()
            before = keelson.cpu_seconds()
            for _ in range(count):
                webhook.admit(kind, image)
            return (keelson.cpu_seconds() - before) * 1e3 / count

        plain = {kind: cost(kind, "unmatched.example/app:1") for kind in ("mutate", "validate")}
        added = [
            Row(f"CPU ms that it adds, {title}", cost(kind, image) - plain[kind], at_most=0.1)
            for title, kind, image in (
                ("validating a digest", "validate", pinned),
                ("mutating a digest", "mutate", pinned),
                ("looking up a tag and pinning it", "mutate", tagged),
            )
        ]
        bench.report(
            f"A cached keyless image, in {count:,} reviews",
            [
                Row(f"Verifications for {AT_ONCE} Pods at once", caused, at_most=1),
                Row("CPU ms a review whose image no rule matches", plain["validate"]),
                *added,
            ],
        )


def measure(bench: Bench) -> list[str]:
    isolate_network()
    program, count = bench.keelson.with_name("signed_registry"), max(2, bench.scaled(1_000))
    if not program.is_file():
        raise RunError(f"{program} does not exist; `make bench` builds it")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = folder / "trust.json"
        with Process([program, str(count), file], folder / "registry.log") as registry:
            registry.wait_until("the images to be signed", file.exists)
            trust = json.loads(file.read_text())
            measure_uncached(bench, trust, count, folder)
            with control_plane() as plane:
                measure_cached(bench, plane, trust)
    return bench.missed


def run(bench: Bench) -> None:
    # A process cannot leave the namespace again, so a child enters it.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        bench.missed = child.submit(measure, bench).result()
