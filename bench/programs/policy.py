"""keelson policy apply beside the Kyverno CLI, which KEELSON_PEER_KYVERNO names.

The policies are the Pod Security ones among the public suites in KEELSON_CONFORMANCE.
"""

import os
import re
import tempfile
from pathlib import Path

from bench.bench import Bench
from bench.report import Row
from harness.process import Command, Finished, RunError, run_measured

POD = """---
apiVersion: v1
kind: Pod
metadata:
  name: web-{index}
  namespace: team-{team}
  labels:
    app.kubernetes.io/name: web
    app.kubernetes.io/version: "1.{team}"
spec:
  hostNetwork: {host_network}
  securityContext:
    runAsNonRoot: true
    runAsUser: {user}
    seccompProfile:
      type: RuntimeDefault
  containers:
{containers}  volumes:
    - name: settings
      configMap:
        name: web
"""

CONTAINER = """    - name: {name}
      image: registry.example/shop/{name}:1.27
      ports:
        - containerPort: {port}
      env:
        - name: MODE
          value: production
      resources:
        requests:
          cpu: 100m
          memory: 128Mi
      securityContext:
        allowPrivilegeEscalation: {escalates}
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: settings
          mountPath: /etc/web
"""


def pod(index: int) -> str:
    """About a third of them break some policy."""
    escalates = "true" if index % 5 == 4 else "false"
    containers = [
        CONTAINER.format(name=name, port=port, escalates=escalates)
        for name, port in (("web", 8080), ("proxy", 8443))
    ]
    return POD.format(
        index=index,
        team=index % 50,
        host_network="true" if index % 11 == 10 else "false",
        user=0 if index % 7 == 6 else 1000,
        containers="".join(containers),
    )


def find_policies(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.rglob("*.yaml")) if path.stem == path.parent.name]
    if not files:
        raise RunError(f"{folder} holds no policies")
    return files


def verdicts(run: Finished) -> list[str]:
    """The summary, and each policy and resource that failed."""
    summary = re.findall(r"^pass: .*", run.output, re.MULTILINE)
    if not summary:
        raise RunError(f"apply printed no summary:\n{run.errors[-2000:]}")
    return summary + sorted(re.findall(r"^policy .* failed:$", run.output, re.MULTILINE))


def run(bench: Bench) -> None:
    conformance = os.environ.get("KEELSON_CONFORMANCE")
    if not conformance:
        print("\nSkipped: KEELSON_CONFORMANCE is not set.", flush=True)
        return
    policies = find_policies(Path(conformance, "kyverno/classic/policies/pod-security"))
    peer = bench.peer("KYVERNO")
    keelson: Command = [bench.keelson, "policy"]

    def apply(program: Command, chosen: list[Path], pods: int) -> Finished:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "pods.yaml")
            file.write_text("".join(map(pod, range(pods))))
            finished = run_measured([*program, "apply", *chosen, "-r", file])
        verdicts(finished)
        return finished

    one = apply(keelson, policies[:1], 1)
    peer_one = apply([peer], policies[:1], 1) if peer else None
    bench.report(
        "One policy on one Pod",
        [
            Row("CPU ms", one.cpu_seconds * 1e3, peer_one.cpu_seconds * 1e3 if peer_one else None),
            Row("Peak MiB", one.peak_mib, peer_one.peak_mib if peer_one else None, at_most=15),
        ],
    )

    few, many = bench.scaled(5_000), bench.scaled(50_000)
    ours = apply(keelson, policies, few)
    theirs = apply([peer], policies, few) if peer else None
    if theirs and verdicts(theirs) != verdicts(ours):
        raise RunError(f"the verdicts differ: {verdicts(theirs)[0]} and {verdicts(ours)[0]}")
    cost = ours.cpu_seconds * 1e3 / few
    peer_cost = theirs.cpu_seconds * 1e3 / few if theirs else None
    large_cost = apply(keelson, policies, many).cpu_seconds * 1e3 / many
    bench.report(
        f"{len(policies)} Pod Security policies on {few:,} Pods",
        [
            Row("CPU ms a Pod", cost, peer_cost, times_less=100),
            Row("Peak MiB", ours.peak_mib, theirs.peak_mib if theirs else None),
            Row(f"CPU a Pod at {many:,} Pods, as a multiple", large_cost / cost, at_most=1.3),
        ],
    )

    # The CLI compiles CEL anew for every resource, so it gets few, and no ratio is a target.
    sample = bench.scaled(100)
    for name in ("pod-security-vpol", "pod-security-cel"):
        chosen = find_policies(Path(conformance, "kyverno/cel/policies", name))
        theirs = apply([peer], chosen, sample) if peer else None
        if theirs and verdicts(theirs) != verdicts(apply(keelson, chosen, sample)):
            raise RunError(f"the verdicts of {name} differ")
        cost = apply(keelson, chosen, few).cpu_seconds * 1e3 / few
        peer_cost = theirs.cpu_seconds * 1e3 / sample if theirs else None
        bench.report(
            f"{len(chosen)} policies of {name} on {few:,} Pods ({sample} for the peer)",
            [Row("CPU ms a Pod", cost, peer_cost, at_most=0.15)],
        )
