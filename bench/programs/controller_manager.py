"""keelson controller-manager beside kube-controller-manager, with all default controllers."""

import statistics
import threading
import time

from bench.bench import Bench
from bench.pods import PODS_AN_APP
from bench.programs import workloads
from bench.programs.endpoints import container
from bench.report import Row
from harness.api import Api, Json
from harness.control_plane import control_plane
from harness.process import Command, RunError

ROUNDS = 5
# No kubelet renews the Leases of these Nodes.
FLAGS = ["--node-startup-grace-period=1h", "--node-monitor-grace-period=1h"]


def seconds_to_make(api: Api, namespace: str, pods: int) -> float:
    """From the creation of a ReplicaSet until its status counts every Pod."""
    sets = f"/apis/apps/v1/namespaces/{namespace}/replicasets"
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container("http", 8080)]}}
    spec = {"replicas": pods, "selector": {"matchLabels": labels}, "template": template}
    counted = threading.Event()

    def note(_: str, replica_set: Json) -> None:
        if replica_set["status"]["replicas"] == pods:
            counted.set()

    api.create_namespace(namespace)
    with api.watch(sets, note):
        began = time.monotonic()
        api.create(sets, {"metadata": {"name": "web"}, "spec": spec})
        if not counted.wait(300):
            raise RunError(f"the ReplicaSet in {namespace} did not get {pods} Pods")
        return time.monotonic() - began


def make_pods(bench: Bench, programs: list[Command]) -> None:
    pods = bench.scaled(200)
    ours: list[float] = []
    theirs: list[float] = []
    with control_plane() as plane:
        # They take turns, so that neither always finds the fuller cluster or the warmer server.
        for i in range(bench.scaled(ROUNDS)):
            for name, program, times in zip(
                ("ours", "peer"), programs, (ours, theirs), strict=True
            ):
                with plane.start_controllers("replicaset", program=program):
                    # One Pod first, so that the time to start is not counted.
                    seconds_to_make(plane.api, f"{name}-{i}-start", 1)
                    times.append(seconds_to_make(plane.api, f"{name}-{i}", pods))
    row = Row("Seconds, median", statistics.median(ours), statistics.median(theirs), times_less=1)
    bench.report(f"Making the {pods:,} Pods of a ReplicaSet", [row])


def idle_and_roll_out(bench: Bench, programs: list[Command]) -> None:
    apps = bench.scaled(100)

    def measure(program: Command) -> tuple[workloads.Cost, workloads.Cost]:
        with control_plane() as plane:
            process = plane.start_controllers("*", flags=FLAGS, program=program)
            published = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt"
            process.wait_until("the controllers to start", lambda: plane.api.has(published))
            idle = workloads.idle(process, bench.scaled(60))
            return idle, workloads.roll_out(plane, process, apps)

    (our_idle, ours), (their_idle, theirs) = map(measure, programs)
    rows = [
        Row("CPU a minute, s", our_idle.cpu_seconds, their_idle.cpu_seconds, times_less=5),
        Row("Memory, MiB", our_idle.peak_mib, their_idle.peak_mib, times_less=4),
    ]
    bench.report("All default controllers, idle", rows)
    rows = [
        Row("CPU, s", ours.cpu_seconds, theirs.cpu_seconds, times_less=5),
        Row("Peak memory, MiB", ours.peak_mib, theirs.peak_mib, times_less=4),
        Row("Writes", ours.writes, theirs.writes, times_less=1),
        Row("Seconds", ours.seconds, theirs.seconds, times_less=1),
        Row(
            "API server's CPU, s", ours.server_cpu_seconds, theirs.server_cpu_seconds, times_less=1
        ),
    ]
    bench.report(f"{apps:,} Deployments of {PODS_AN_APP} Pods created, and a fifth rolled", rows)


def grow(bench: Bench, programs: list[Command]) -> None:
    def measure(apps: int) -> list[workloads.Cost]:
        costs = []
        with control_plane() as plane:
            workloads.stock_deployments(plane, apps)
            for program in programs:
                with plane.start_controllers("*", flags=FLAGS, program=program) as process:
                    costs.append(workloads.change_pods(plane, process, apps, bench.scaled(600)))
        return costs

    apps = bench.scaled(150)
    (our_few, their_few), (ours, theirs) = measure(apps), measure(10 * apps)
    growth = ours.cpu_seconds / our_few.cpu_seconds, theirs.cpu_seconds / their_few.cpu_seconds
    rows = [
        Row("Peak memory, MiB", ours.peak_mib, theirs.peak_mib, times_less=10),
        Row("Peak memory at a tenth, MiB", our_few.peak_mib, their_few.peak_mib),
        Row("CPU a change, ms", 1000 * ours.cpu_seconds, 1000 * theirs.cpu_seconds),
        Row("That / the cost at a tenth", *growth, at_most=1.25),
    ]
    bench.report(f"{10 * apps * PODS_AN_APP:,} Pods of {10 * apps:,} Deployments", rows)


def run(bench: Bench) -> None:
    # Nothing stands for kube-controller-manager.
    programs: list[Command] = [[bench.keelson, "controller-manager"], []]
    for measure in (make_pods, idle_and_roll_out, grow):
        measure(bench, programs)
