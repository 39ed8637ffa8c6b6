"""Services are resynced twenty times a second, while their Pods come, change and go."""

from random import Random

from harness.api import Api
from harness.objects import CORE, SLICES, conditions
from soak.soak import Soak

SERVICES = ["a", "b", "c", "d"]

# Service, Pod and whether it is ready.
Member = tuple[str, str, bool]


class Pods:
    """One actor's, as it last wrote them."""

    def __init__(self, api: Api, network: int) -> None:
        self._api = api
        self._network = network
        self.by_address: dict[str, Member] = {}

    def __call__(self, chance: Random) -> None:
        address = f"10.1.{self._network}.{chance.randint(1, 20)}"
        if address in self.by_address and chance.random() < 0.4:
            self._api.delete(f"{CORE}/pods/{self.by_address.pop(address)[1]}?gracePeriodSeconds=0")
            return
        service, name, was_ready = self.by_address.get(address) or self._create(chance)
        status = {"phase": "Running", "podIP": address, "conditions": conditions(not was_ready)}
        self._api.patch(f"{CORE}/pods/{name}/status", {"status": status})
        self.by_address[address] = service, name, not was_ready

    def _create(self, chance: Random) -> Member:
        service, name = chance.choice(SERVICES), f"pod-{chance.getrandbits(48):x}"
        spec = {"nodeName": "node", "containers": [{"name": "app", "image": "app"}]}
        metadata = {"name": name, "labels": {"app": service}}
        self._api.create(f"{CORE}/pods", {"metadata": metadata, "spec": spec})
        return service, name, False


def in_endpoints(api: Api) -> list[Member]:
    return sorted(
        (endpoints["metadata"]["name"], address["targetRef"]["name"], is_ready)
        for endpoints in api.get(f"{CORE}/endpoints")["items"]
        for subset in endpoints.get("subsets", [])
        for field, is_ready in (("addresses", True), ("notReadyAddresses", False))
        for address in subset.get(field, [])
    )


def in_slices(api: Api) -> list[Member]:
    return sorted(
        (
            one["metadata"]["labels"]["kubernetes.io/service-name"],
            endpoint["targetRef"]["name"],
            endpoint["conditions"]["ready"],
        )
        for one in api.get(SLICES)["items"]
        for endpoint in one.get("endpoints") or []
    )


def run(soak: Soak) -> None:
    api = soak.plane.api
    api.create("/api/v1/nodes", {"metadata": {"name": "node"}})
    for name in SERVICES:
        spec = {"selector": {"app": name}, "ports": [{"port": 80}]}
        api.create(f"{CORE}/services", {"metadata": {"name": name}, "spec": spec})
    actors = [Pods(api, network) for network in range(3)]
    with soak.running(
        "endpoints", "--resync-period=50ms", "--max-endpoints-per-slice=4"
    ) as process:
        soak.drive(process, *actors)
        wanted = sorted(member for pods in actors for member in pods.by_address.values())
        soak.expect(process, lambda: (in_endpoints(api), in_slices(api)), (wanted, wanted))
