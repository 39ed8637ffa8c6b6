"""Simulated kubelets, with and without keelson proxy. CPU is the sum of it, API server and etcd."""

import json
import secrets
import tempfile
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from bench import kubelets
from bench.bench import Bench
from bench.kubelets import Authority, Driver
from bench.pods import namespace_of
from bench.programs.proxy import start_proxy
from bench.reads import Route, read_rows
from bench.report import Row
from harness.api import Api, Json
from harness.control_plane import ControlPlane, control_plane
from harness.objects import make_reader
from harness.process import Command, Process, RunError, find_program, free_port

MODE = "--authorization-mode=Node,RBAC"
FLOODED = f"/api/v1/namespaces/{namespace_of(0)}/pods?resourceVersion=0"


@dataclass(frozen=True)
class Figures:
    start_cpu: float
    objects: int
    quiet_p99: float
    flooded_p99: float
    failed: int
    ended: int
    requests: int


@dataclass
class Cluster:
    plane: ControlPlane
    authority: Authority
    program: Path
    nodes: int
    tenant_token: str
    probe_seconds: float
    proxy: Process | None = None

    def cpu_seconds(self) -> float:
        processes = [self.plane.api_server, self.plane.etcd, self.proxy]
        return sum(process.cpu_seconds() for process in processes if process)

    def route(self, port: int) -> Route:
        reader = Api(port, self.plane.certificate, self.tenant_token)
        return Route(reader, Api(port, self.plane.certificate, "", self.authority.issue(0)))

    def kubelets(self, port: int, count: int) -> AbstractContextManager[Driver]:
        plan = [kubelets.plan_of(node, self.nodes) for node in range(count)]
        return kubelets.driver([self.program], self.plane, self.authority, port, plan)

    def measure(self, port: int) -> Figures:
        with self.kubelets(port, self.nodes) as driver:
            before = self.cpu_seconds()
            objects = start(driver)
            start_cpu = self.cpu_seconds() - before
            quiet = driver.ask(f"probe {self.probe_seconds}")
            flooded = self.probe_beside_flood(driver, port)
            failed = quiet["failed"] + flooded["failed"]
            ended, requests = self.crash(driver)
        return Figures(start_cpu, objects, quiet["p99"], flooded["p99"], failed, ended, requests)

    def probe_beside_flood(self, driver: Driver, port: int) -> Json:
        # The tenant would have a machine of its own, so here it takes only the CPU that is left.
        program: Command = [find_program("nice"), "-n19", self.program]
        with kubelets.driver(program, self.plane, self.authority, port, []) as tenant:
            tenant.ask(f"flood {FLOODED} {self.tenant_token}")
            time.sleep(1)
            status = driver.ask(f"probe {self.probe_seconds}")
            if not tenant.ask()["answered"]:
                raise RunError("none of the tenant's requests was answered")
        return status

    def crash(self, driver: Driver) -> tuple[int, int]:
        """How many watches end, and how many requests reach the new server, until all are current.

        Only the new server keeps an audit log, so its cost never counts against the peer.
        """
        policy, log = self.plane.folder / "audit.json", self.plane.folder / secrets.token_hex(4)
        rules = [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}]
        omitted = {"omitStages": ["ResponseStarted", "ResponseComplete"], "rules": rules}
        policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy"} | omitted))
        mark, objects = secrets.token_hex(8), kubelets.one_of_each_resource()
        ended = driver.ask(f"mark {mark}")["ended"]
        self.plane.restart_api_server(f"--audit-policy-file={policy}", f"--audit-log-path={log}")
        if self.proxy:
            # The watches of an object that changes before then would rightly end.
            self.proxy.wait_until("the proxy to watch again", lambda: is_watching_all(log))
        # A change to each resource must arrive, so a watch cannot pass by being open and dead.
        for path in objects.values():
            self.plane.api.patch(path, {"metadata": {"annotations": {"mark": mark}}})
        marked = sum(path in objects for path in driver.watches)
        driver.wait_for(marked=marked, watching=len(driver.watches))
        time.sleep(1)
        ended = driver.wait_for(watching=len(driver.watches))["ended"] - ended
        if ended and self.proxy:
            print(f"\nA watch through the proxy ended: {driver.ask()['problem']}", flush=True)
        # This program's own requests have no user agent.
        return ended, log.read_bytes().count(b'"userAgent":')


def is_watching_all(audit_log: Path) -> bool:
    """Whether the last read of each cached resource is a watch, and stays the last for a second."""

    def last_reads() -> list[Json]:
        events = map(json.loads, audit_log.read_text().split("\n")[:-1])
        reads = (each for each in events if "objectRef" in each and "userAgent" in each)
        last = {each["objectRef"]["resource"]: each for each in reads}
        return [last.get(resource, {}) for resource in kubelets.RESOURCES.split(",")]

    before = last_reads()
    time.sleep(1)
    return all(each.get("verb") == "watch" for each in before) and before == last_reads()


def start(driver: Driver) -> int:
    """Returns once every watch is open, with the number of objects that were listed."""
    driver.ask("start")
    return int(driver.wait_for(watching=len(driver.watches))["objects"])


def compare(bench: Bench, cluster: Cluster) -> None:
    plane, nodes, port = cluster.plane, cluster.nodes, free_port()
    flags = [MODE, f"--client-ca-file={cluster.authority.certificate}"]
    with start_proxy(bench, plane, port, kubelets.RESOURCES, flags) as cluster.proxy:
        routes = cluster.route(plane.port), cluster.route(port)
        reads = read_rows(plane.api, cluster.cpu_seconds, *routes)
    bench.report(f"Reads among {nodes * kubelets.PODS_A_KUBELET:,} Pods, one at a time", reads)

    cluster.proxy = None
    theirs = cluster.measure(plane.port)
    few = nodes // 10
    with start_proxy(bench, plane, port, kubelets.RESOURCES, flags) as cluster.proxy:
        ours = cluster.measure(port)
        memory = cluster.proxy.peak_mib()
        with cluster.kubelets(port, few) as driver:
            start(driver)
            _, requests_of_few = cluster.crash(driver)
    if ours.objects != theirs.objects:
        raise RunError(f"the kubelets listed {ours.objects} objects, not {theirs.objects}")

    # A few requests more or less come from how long the server takes to start.
    growth = max(0, ours.requests - requests_of_few) / (nodes - few)
    slowdowns = [each.flooded_p99 / each.quiet_p99 for each in (ours, theirs)]
    rows = [
        Row("Their start, CPU-s", ours.start_cpu, theirs.start_cpu, times_less=10),
        Row("Watches that end in an API server crash", ours.ended, theirs.ended, at_most=0),
        Row("Requests that reach the new server", ours.requests, theirs.requests),
        Row(f"The same with {few:,} kubelets", requests_of_few),
        Row("Requests for each further kubelet", growth, at_most=0.05),
        Row("p99 of their reads, ms", ours.quiet_p99, theirs.quiet_p99),
        Row("The same beside a tenant's flood, ms", ours.flooded_p99, theirs.flooded_p99),
        Row("The second over the first", slowdowns[0], slowdowns[1], at_most=2),
        Row("Their reads that fail", ours.failed, theirs.failed, at_most=0),
        Row("The proxy's peak memory, MiB", memory),
    ]
    watches = sum(len(kubelets.plan_of(node, nodes)["watches"]) for node in range(nodes))
    bench.report(f"{nodes:,} kubelets with {watches:,} watches, beside kube-apiserver", rows)


def run(bench: Bench) -> None:
    nodes = max(10, bench.scaled(1_000))
    with tempfile.TemporaryDirectory() as folder:
        authority, program = Authority(Path(folder)), kubelets.build_driver(Path(folder))
        with control_plane(MODE, f"--client-ca-file={authority.certificate}") as plane:
            token = make_reader(plane.api)
            kubelets.stock_cluster(plane, nodes)
            seconds = min(5.0, max(1.0, 5 * bench.scale))
            compare(bench, Cluster(plane, authority, program, nodes, token, seconds))
