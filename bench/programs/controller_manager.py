"""keelson controller-manager beside kube-controller-manager, each running one controller."""

import statistics
import threading
import time
from collections.abc import Callable

from bench.bench import Bench
from bench.programs.endpoints import container
from bench.report import Row
from harness.api import Api, Json, answers
from harness.control_plane import control_plane
from harness.process import Process, RunError, free_port

ROUNDS = 5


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


def run(bench: Bench) -> None:
    pods = bench.scaled(200)
    with control_plane() as plane:

        def start_keelson() -> Process:
            port = free_port()
            flags = ["--controllers=replicaset", f"--status-addr=127.0.0.1:{port}"]
            process = plane.start([bench.keelson, "controller-manager", *flags])
            process.wait_until("keelson to be ready", lambda: answers(port, "/readyz"))
            return process

        def start_peer() -> Process:
            """The harness lifts its rate limit to 1,000 requests a second, in bursts of 2,000."""
            return plane.start_controllers("replicaset")

        def measure(name: str, start: Callable[[], Process]) -> float:
            with start():
                # One Pod first, so that the time to start is not counted.
                seconds_to_make(plane.api, f"{name}-start", 1)
                return seconds_to_make(plane.api, name, pods)

        # They take turns, so that neither always finds the fuller cluster or the warmer server.
        ours, theirs = [], []
        for i in range(bench.scaled(ROUNDS)):
            ours.append(measure(f"keelson-{i}", start_keelson))
            theirs.append(measure(f"peer-{i}", start_peer))
    row = Row("Seconds, median", statistics.median(ours), statistics.median(theirs), times_less=1)
    bench.report(f"Making the {pods:,} Pods of a ReplicaSet", [row])
