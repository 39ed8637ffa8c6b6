"""keelson controller-manager beside kube-controller-manager, while many Nodes renew Leases."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

from bench.bench import Bench
from bench.programs.workloads import Cost
from bench.report import Row
from harness.api import Api, Json, for_all
from harness.control_plane import ControlPlane, control_plane
from harness.objects import THEN
from harness.process import Command, RunError

NODES = "/api/v1/nodes"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
RENEWAL_SECONDS = 10
KUBELET_THREADS = 4
# As kubeadm passes them, with room for 8,192 Nodes.
FLAGS = [
    "--allocate-node-cidrs",
    "--cluster-cidr=10.128.0.0/11",
    "--service-cluster-ip-range=10.96.0.0/16",
]


def node(number: int) -> Json:
    """As a kubelet registers it. The images are most of a real Node's size."""
    name = f"node-{number}"
    labels = {
        "kubernetes.io/hostname": name,
        "topology.kubernetes.io/region": "north",
        "topology.kubernetes.io/zone": f"north-{number % 3}",
    }
    for prefix in ("", "beta."):
        labels |= {f"{prefix}kubernetes.io/os": "linux", f"{prefix}kubernetes.io/arch": "amd64"}
    states = {"MemoryPressure": False, "DiskPressure": False, "PIDPressure": False, "Ready": True}
    times = {"lastHeartbeatTime": THEN, "lastTransitionTime": THEN}
    resources = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"}
    images = [f"registry.example.com/team/app-{i}" for i in range(10)]
    status = {
        "capacity": resources,
        "allocatable": resources,
        "conditions": [
            {"type": kind, "status": str(holds), "reason": f"Kubelet{kind}", **times}
            for kind, holds in states.items()
        ],
        "addresses": [{"type": "InternalIP", "address": f"10.1.{number // 250}.{number % 250}"}],
        "nodeInfo": {"kubeletVersion": "v1.34.3", "machineID": f"{number:032x}"},
        "images": [
            {"names": [f"{image}@sha256:{i:064x}", f"{image}:1.0"], "sizeBytes": 10**8}
            for i, image in enumerate(images)
        ],
    }
    annotations = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    about = {"name": name, "labels": labels, "annotations": annotations}
    return {"metadata": about, "status": status}


def register(api: Api, number: int) -> Json:
    """Gives its Lease, which the Node owns."""
    about = api.create(NODES, node(number))["metadata"]
    owner = {"apiVersion": "v1", "kind": "Node", "name": about["name"], "uid": about["uid"]}
    spec = {"holderIdentity": about["name"], "leaseDurationSeconds": 40}
    lease = {"metadata": {"name": about["name"], "ownerReferences": [owner]}, "spec": spec}
    return api.create(LEASES, lease)


@contextmanager
def kubelets(api: Api, leases: list[Json]) -> Iterator[list[int]]:
    """Renews the Leases at an even pace, or as fast as it can. Gives each thread's count."""
    counts = [0] * KUBELET_THREADS
    stop = threading.Event()

    def renew(thread: int) -> None:
        own, due = leases[thread::KUBELET_THREADS], time.monotonic()
        while own and not stop.wait(max(0, due - time.monotonic())):
            name = own[counts[thread] % len(own)]["metadata"]["name"]
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            api.patch(f"{LEASES}/{name}", {"spec": {"renewTime": now}})
            counts[thread] += 1
            due = max(due + RENEWAL_SECONDS / len(own), time.monotonic() - 1)

    with ThreadPoolExecutor(KUBELET_THREADS) as pool:
        running = [pool.submit(renew, thread) for thread in range(KUBELET_THREADS)]
        try:
            yield counts
        finally:
            stop.set()
            for each in running:
                each.result()


def settle_nodes(plane: ControlPlane, keelson: Command, count: int) -> None:
    """Gives each Node its range and its TTL, and lifts the taint that it was registered with."""
    done: set[str] = set()

    def note(_: str, seen: Json) -> None:
        has_ttl = "node.alpha.kubernetes.io/ttl" in seen["metadata"]["annotations"]
        if has_ttl and "podCIDR" in seen["spec"] and not seen["spec"].get("taints"):
            done.add(seen["metadata"]["name"])

    flags = [*FLAGS, "--node-monitor-grace-period=1h"]
    with (
        plane.start_controllers("*", flags=flags, program=keelson) as process,
        plane.api.watch(NODES, note),
    ):
        process.wait_until("the Nodes to settle", lambda: len(done) == count, 1800)


def measure(
    plane: ControlPlane, program: Command, leases: list[Json], seconds: int
) -> tuple[Cost, float]:
    """Its CPU time is for a minute. Also gives the renewals a second."""
    with (
        kubelets(plane.api, leases) as counts,
        plane.start_controllers("*", flags=FLAGS, program=program) as process,
    ):
        # In this time the caches load, and the original writes its Event for each Node.
        time.sleep(seconds)
        cpu, renewals = process.cpu_seconds(), sum(counts)
        time.sleep(seconds)
        cost = Cost((process.cpu_seconds() - cpu) * 60 / seconds, process.peak_mib())
        rate = (sum(counts) - renewals) / seconds
    if any(each["spec"].get("taints") for each in plane.api.get(NODES)["items"]):
        raise RunError(f"a Node was tainted, at {rate:.0f} renewals a second")
    return cost, rate


def run(bench: Bench) -> None:
    count, seconds = bench.scaled(5000), max(RENEWAL_SECONDS, bench.scaled(60))
    keelson: Command = [bench.keelson, "controller-manager"]
    with control_plane() as plane:
        leases: list[Json] = []
        for_all(lambda number: leases.append(register(plane.api, number)), range(count))
        settle_nodes(plane, keelson, count)
        ours, our_rate = measure(plane, keelson, leases, seconds)
        # Nothing stands for kube-controller-manager.
        theirs, their_rate = measure(plane, [], leases, seconds)
    rows = [
        Row("CPU a minute, s", ours.cpu_seconds, theirs.cpu_seconds, times_less=5),
        Row("Peak memory, MiB", ours.peak_mib, theirs.peak_mib, times_less=5),
        # A machine that cannot keep the pace makes the comparison an easier one.
        Row("Seconds between a Node's renewals", count / our_rate, count / their_rate, at_most=11),
    ]
    bench.report(f"All default controllers, and {count:,} Nodes that renew their Leases", rows)
