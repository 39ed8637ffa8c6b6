"""keelson policy serve beside Kyverno's four controllers, each behind a real API server.

KEELSON_PEER_KYVERNO_SERVER names Kyverno's admission controller, with the other three beside it.
KEELSON_PEER_KYVERNO_SOURCE names its source, whose chart sets up the cluster for both.
"""

import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.bench import Bench
from bench.programs.policy import find_policies, pod
from bench.report import Row
from harness import kyverno
from harness.api import Json
from harness.control_plane import ControlPlane, control_plane, kubectl
from harness.objects import policies_are_ready
from harness.process import Process, RunError, wait_until

TEAMS = 10
Start = Callable[[ControlPlane, dict[str, Json]], list[Process]]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mib: float
    webhook_ms: float
    request_ms: float
    server_cpu_seconds: float


def webhook_seconds(plane: ControlPlane) -> float:
    """All the time that the API server has waited for webhooks about creations."""
    return sum(
        float(line.rpartition(" ")[2])
        for line in plane.api.request("GET", "/metrics").decode().splitlines()
        if line.startswith("apiserver_admission_webhook_admission_duration_seconds_sum")
        and 'operation="CREATE"' in line
    )


def succeeds(action: Callable[[], object]) -> bool:
    try:
        action()
    except RunError:
        return False
    return True


def enforce(plane: ControlPlane, policies: list[Path], good: Json) -> None:
    """Ends once the last of them refuses a Pod."""
    text = "\n---\n".join(path.read_text() for path in policies).replace(": Audit", ": Enforce")
    wait_until(
        "the policies to be accepted",
        lambda: succeeds(lambda: kubectl(plane, "apply", "-f-", stdin=text)),
    )
    wait_until("the policies to be ready", lambda: policies_are_ready(plane))
    bad = good | {"spec": good["spec"] | {"hostNetwork": True}}
    path = "/api/v1/namespaces/team-0/pods?dryRun=All"
    wait_until("a Pod to be refused", lambda: not succeeds(lambda: plane.api.create(path, bad)))
    wait_until("a Pod to be admitted", lambda: succeeds(lambda: plane.api.create(path, good)))


def measure(source: Path, policies: list[Path], pods: int, start: Start) -> Cost:
    with control_plane() as plane:
        processes = start(plane, kyverno.install_chart(plane, source))
        for team in range(TEAMS):
            plane.api.create_namespace(f"team-{team}")
        good = kyverno.as_json(plane, pod(0))[0]
        enforce(plane, policies, good)
        reported: set[str] = set()

        def note(_: str, report: Json) -> None:
            if len({result["policy"] for result in report.get("results", [])}) == len(policies):
                reported.add(report["metadata"]["name"])

        def cpu_of(some: list[Process]) -> float:
            return sum(process.cpu_seconds() for process in some)

        servers = [plane.api_server, plane.etcd]
        with plane.api.watch("/apis/wgpolicyk8s.io/v1alpha2/policyreports", note):
            waited = webhook_seconds(plane)
            own, theirs, began = cpu_of(processes), cpu_of(servers), time.monotonic()
            for index in range(pods):
                text = json.dumps(good).replace("team-0", f"team-{index % TEAMS}")
                text = text.replace("web-0", f"web-{index}").replace(":1.27", f":1.{index}")
                plane.api.create(f"/api/v1/namespaces/team-{index % TEAMS}/pods", json.loads(text))
            seconds = time.monotonic() - began
            processes[0].wait_until("every Pod's report", lambda: len(reported) == pods, 900)
            return Cost(
                cpu_seconds=cpu_of(processes) - own,
                server_cpu_seconds=cpu_of(servers) - theirs,
                peak_mib=sum(process.peak_mib() for process in processes),
                webhook_ms=(webhook_seconds(plane) - waited) * 1e3 / pods,
                request_ms=seconds * 1e3 / pods,
            )


def run(bench: Bench) -> None:
    for variable in ("KEELSON_CONFORMANCE", "KEELSON_PEER_KYVERNO_SOURCE"):
        if not os.environ.get(variable):
            print(f"\nSkipped: {variable} is not set.", flush=True)
            return
    source = Path(os.environ["KEELSON_PEER_KYVERNO_SOURCE"]).absolute()
    folder = Path(os.environ["KEELSON_CONFORMANCE"], "kyverno/classic/policies/pod-security")
    policies, pods = find_policies(folder), bench.scaled(1_500)
    ours = measure(
        source, policies, pods, lambda plane, _: [kyverno.start_keelson(plane, bench.keelson)]
    )
    peer = None
    if server := bench.peer("KYVERNO_SERVER"):
        peer = measure(
            source,
            policies,
            pods,
            lambda plane, containers: kyverno.start_kyverno(plane, server.parent, containers),
        )

    def row(measure: str, field: str, times_less: float | None = None) -> Row:
        theirs = getattr(peer, field) if peer else None
        return Row(measure, getattr(ours, field), theirs, times_less=times_less)

    bench.report(
        f"{len(policies)} Pod Security policies enforced on {pods:,} new Pods, with their reports",
        [
            row("CPU seconds", "cpu_seconds", 30),
            row("Peak MiB", "peak_mib", 15),
            row("Webhook ms added to a request", "webhook_ms", 10),
            row("Ms for a whole request", "request_ms"),
            row("CPU seconds of the API server and etcd", "server_cpu_seconds", 1),
        ],
    )
