"""keelson proxy beside the API server that it fronts. That server's CPU counts as keelson's too."""

import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.bench import Bench
from bench.pods import node_count, path_of, stock_varied_pods
from bench.report import Row
from bench.watchers import Watchers
from harness.api import Api, answers
from harness.control_plane import ControlPlane, control_plane
from harness.objects import make_reader
from harness.process import Process, RunError, free_port

ALL = "/api/v1/pods?resourceVersion=0"
# Enough to span several of the API server's garbage collections.
UPDATES = 400

# Each measure, with how many times less keelson should take.
TARGETS: dict[str, float | None] = {
    "Full LIST at version 0, JSON, CPU-ms": 10,
    "The same with gzip, CPU-ms": 10,
    "The same, 20 at once, CPU-ms each": 10,
    "The same in protobuf, CPU-ms": None,
    "Full consistent LIST, CPU-ms": 3,
    "One node's Pods, CPU-ms": 10,
    "The same, consistent, CPU-ms": None,
    "GET at version 0, CPU-ms": 5,
    "The same when each needs an access review, CPU-ms": None,
    "One update to 200 watchers, CPU-ms beyond the write": None,
    "Peak memory through the storm, MiB": 15,
    "5,000 watchers reconnecting, CPU-ms each": None,
    "Watchers lost": None,
    "Peak memory with their connections, MiB": None,
}


def start_proxy(
    bench: Bench, plane: ControlPlane, port: int, cached: str = "pods", flags: Sequence[str] = ()
) -> Process:
    status = free_port()
    process = plane.start(
        [
            bench.keelson,
            "proxy",
            f"--cache={cached}",
            f"--listen=127.0.0.1:{port}",
            f"--status-addr=127.0.0.1:{status}",
            f"--tls-cert-file={plane.certificate}",
            f"--tls-private-key-file={plane.key}",
            *flags,
        ]
    )
    process.wait_until("the proxy to be ready", lambda: answers(status, "/readyz"))
    return process


@dataclass
class Storm:
    """The same reads, of whichever server is at `port`."""

    bench: Bench
    plane: ControlPlane
    pods: int
    token: str
    port: int
    server: Process

    def __post_init__(self) -> None:
        self.api = Api(self.port, self.plane.certificate, self.token)

    def measure(self, write_ms: float) -> list[float]:
        """In the order of TARGETS."""
        protobuf = "application/vnd.kubernetes.protobuf,application/json"
        node = "/api/v1/pods?fieldSelector=spec.nodeName%3Dnode-0"
        many = self.bench.scaled(2000)
        self.read(ALL)
        return [
            self.cpu_ms(10, lambda _: self.read(ALL)),
            self.cpu_ms(10, lambda _: self.read(ALL, **{"Accept-Encoding": "gzip"})),
            self.cpu_ms(1, lambda _: self.list_at_once(20)) / 20,
            self.cpu_ms(10, lambda _: self.read(ALL, Accept=protobuf)),
            self.cpu_ms(10, lambda _: self.read_after_other_write("/api/v1/pods")),
            self.cpu_ms(many // 2 + 1, lambda _: self.read(f"{node}&resourceVersion=0")),
            self.cpu_ms(50, lambda _: self.read_after_other_write(node)),
            self.cpu_ms(many * 2, lambda _: self.read(f"{path_of(0)}?resourceVersion=0")),
            self.cpu_ms(many // 2 + 1, lambda i: self.read(f"{path_of(i)}?resourceVersion=0")),
            self.update_ms(200) - write_ms,
            self.server.peak_mib(),
            *self.reconnect(self.bench.scaled(5000)),
            self.server.peak_mib(),
        ]

    def cpu_ms(self, times: int, action: Callable[[int], object]) -> float:
        processes = {self.server, self.plane.api_server, self.plane.etcd}
        before = sum(process.cpu_seconds() for process in processes)
        for i in range(times):
            action(i)
        return (sum(process.cpu_seconds() for process in processes) - before) * 1000 / times

    def read(self, path: str, **headers: str) -> int:
        return len(self.api.request("GET", path, None, **headers))

    def list_at_once(self, count: int) -> None:
        with ThreadPoolExecutor(count) as pool:
            if min(pool.map(self.read, [ALL] * count)) < self.pods * 4000:
                raise RunError("a list is too short to hold every Pod")

    def read_after_other_write(self, path: str) -> None:
        """As in a live cluster, the latest version is then one that no watch of Pods has seen."""
        self.mark("/api/v1/namespaces/default")
        self.read(path)

    def mark(self, *paths: str) -> str:
        text = secrets.token_hex(8)
        for path in paths:
            self.plane.api.patch(path, {"metadata": {"annotations": {"mark": text}}})
        return text

    def watch_path(self) -> str:
        version = self.api.get("/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        return f"/api/v1/pods?watch=1&resourceVersion={version}"

    def watchers(self) -> Watchers:
        return Watchers(self.port, self.plane.certificate, self.token)

    def update_ms(self, count: int) -> float:
        with self.watchers() as watchers:

            def update(_: int) -> None:
                if watchers.count_seeing(self.mark(path_of(0))) != count:
                    raise RunError("a watcher missed an update")

            watchers.open([self.watch_path()] * count)
            return self.cpu_ms(UPDATES, update)

    def reconnect(self, count: int) -> tuple[float, float]:
        """Each watches one node, whose first Pod changes while it is away and again afterwards."""
        nodes = min(node_count(self.pods), 100)
        watched = [path_of(i) for i in range(nodes)]
        path = f"{self.watch_path()}&fieldSelector=spec.nodeName%3Dnode-"
        missed = self.mark(*watched)
        with self.watchers() as watchers:
            paths = [f"{path}{i % nodes}" for i in range(count)]
            cost = self.cpu_ms(1, lambda _: watchers.open(paths)) / count
            caught_up = watchers.count_seeing(missed)
            return cost, count - min(caught_up, watchers.count_seeing(self.mark(*watched)))


def run(bench: Bench) -> None:
    pods = bench.scaled(10_000)
    with control_plane() as plane:
        token = make_reader(plane.api)
        stock_varied_pods(plane, pods)
        direct = Storm(bench, plane, pods, token, plane.port, plane.api_server)
        size = direct.read(ALL) / pods / 1000
        write_ms = direct.update_ms(0)
        port = free_port()
        with start_proxy(bench, plane, port) as proxy:
            ours = Storm(bench, plane, pods, token, port, proxy).measure(write_ms)
        theirs = direct.measure(write_ms)
    rows = [
        Row(name, own, peer, times, at_most=0 if name == "Watchers lost" else None)
        for (name, times), own, peer in zip(TARGETS.items(), ours, theirs, strict=True)
    ]
    bench.report(f"{pods:,} varied Pods of {size:.1f} KB on average, beside kube-apiserver", rows)
