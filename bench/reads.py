"""What each kind of read costs in all, through keelson proxy and without it."""

import secrets
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.kubelets import LEASES, pods_on
from bench.pods import namespace_of, path_of
from bench.report import Row
from harness.api import Api

PROTOBUF = {"Accept": "application/vnd.kubernetes.protobuf,application/json"}
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
METADATA = {"Accept": "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"}
ROUNDS = 5


@dataclass(frozen=True)
class Read:
    name: str
    path: str
    # In each round.
    times: int = 30
    headers: dict[str, str] = field(default_factory=lambda: PROTOBUF)
    by_kubelet: bool = False


IN_NAMESPACE = f"/api/v1/namespaces/{namespace_of(0)}/pods"
BY_LABEL = "labelSelector=app%3Dapp-0"
READS = [
    Read("GET at version 0", f"{path_of(0)}?resourceVersion=0"),
    Read("GET, consistent", path_of(0)),
    Read("A kubelet's GET of its Node, consistent", "/api/v1/nodes/node-0", by_kubelet=True),
    Read("A kubelet's GET of its Lease, not cached", f"{LEASES}/node-0", by_kubelet=True),
    Read("A kubelet's Pods at version 0", f"{pods_on(0)}&resourceVersion=0", by_kubelet=True),
    Read("A kubelet's Pods, consistent", pods_on(0), 10, by_kubelet=True),
    Read("An app's Pods by label at version 0", f"/api/v1/pods?{BY_LABEL}&resourceVersion=0", 10),
    Read("An app's Pods by label, consistent", f"/api/v1/pods?{BY_LABEL}", 10),
    Read("The same in one namespace", f"{IN_NAMESPACE}?{BY_LABEL}", 10),
    Read("A first page of one Pod, consistent", "/api/v1/pods?limit=1", 10),
    Read("A namespace's Pods, consistent", IN_NAMESPACE, 5),
    Read("The same in JSON", IN_NAMESPACE, 5, {}),
    Read("The same as a Table", IN_NAMESPACE, 5, TABLE),
    Read("The same, only metadata", IN_NAMESPACE, 5, METADATA),
    Read("All Pods, consistent", "/api/v1/pods", 1),
]


@dataclass(frozen=True)
class Route:
    """Two callers of one server."""

    reader: Api
    kubelet: Api


def read_rows(admin: Api, cpu: Callable[[], float], direct: Route, proxied: Route) -> list[Row]:
    """`cpu` gives the seconds that the proxy, the API server and etcd have spent so far."""

    def cost_ms(read: Read, route: Route) -> float:
        api, spent = route.kubelet if read.by_kubelet else route.reader, 0.0
        for _ in range(read.times):
            # As in a live cluster, the latest version is one that no watch of Pods has seen.
            admin.patch(f"{LEASES}/node-0", {"spec": {"holderIdentity": secrets.token_hex(4)}})
            # The write's own work is left out, and what the read leaves to do is counted.
            time.sleep(0.003)
            before = cpu()
            api.request("GET", read.path, None, **read.headers)
            time.sleep(0.001)
            spent += cpu() - before
        return spent * 1000 / read.times

    rows = []
    for read in READS:
        # The routes take turns, and a median leaves out the API server's garbage collections.
        rounds = [(cost_ms(read, proxied), cost_ms(read, direct)) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        rows.append(Row(f"{read.name}, CPU-ms", ours, theirs, at_most_times=1.2))
    return rows
