"""Lists and watches are merged from two clusters, while the same objects are updated."""

from functools import partial
from random import Random

from harness.api import Api, Json
from harness.control_plane import control_plane
from harness.process import RunError, free_port
from soak.soak import Soak

MAPS = "/api/v1/namespaces/merged/configmaps"
MERGED = f"/clusters/-{MAPS}"
ORIGIN = "resource.karmada.io/cached-from-cluster"
NAMES = [f"map-{i}" for i in range(20)]

# How often each object has been updated, by cluster and name.
Counts = dict[tuple[str, str], int]


def count_in(config_map: Json, is_merged: bool = True) -> Counts:
    """The merged view names the true cluster, and that never shows anywhere else."""
    cluster = config_map["data"]["cluster"]
    if config_map["metadata"].get("annotations", {}).get(ORIGIN) != (
        cluster if is_merged else None
    ):
        raise RunError(f"the wrong origin: {config_map}")
    return {(cluster, config_map["metadata"]["name"]): int(config_map["data"]["count"])}


def counts_in(listing: Json, is_merged: bool = True) -> Counts:
    return dict(pair for item in listing["items"] for pair in count_in(item, is_merged).items())


def stock(api: Api, cluster: str) -> None:
    api.create_namespace("merged")
    binding = {
        "metadata": {"name": "admin"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": "admin"}],
    }
    api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
    for name in NAMES:
        api.create(MAPS, {"metadata": {"name": name}, "data": {"cluster": cluster, "count": "0"}})


def exercise(soak: Soak, members: dict[str, Api], flags: list[str]) -> None:
    plane, port = soak.plane, free_port()
    proxy = Api(port, plane.certificate, plane.token)
    written = {(cluster, name): 0 for cluster in members for name in NAMES}
    watched: Counts = {}

    def update(cluster: str, chance: Random) -> None:
        name = chance.choice(NAMES)
        count = written[cluster, name] + 1
        members[cluster].patch(f"{MAPS}/{name}", {"data": {"count": str(count)}})
        written[cluster, name] = count

    def list_latest(_: Random) -> None:
        before = written.copy()
        listed = counts_in(proxy.get(MERGED))
        if any(listed.get(key, -1) < count for key, count in before.items()):
            raise RunError(f"a consistent list has {listed}, after {before} was written")

    def list_cached(chance: Random) -> None:
        cluster = chance.choice(["-", *members])
        listing = proxy.get(f"/clusters/{cluster}{MAPS}?resourceVersion=0")
        wanted = {key for key in written if cluster in ("-", key[0])}
        if counts_in(listing, cluster == "-").keys() != wanted:
            raise RunError(f"a list of the cluster {cluster} is not whole")

    def watch_briefly(_: Random) -> None:
        if not proxy.request("GET", f"{MERGED}?watch=1&timeoutSeconds=1&resourceVersion=0"):
            raise RunError("a new watch was empty")

    def note(_: str, config_map: Json) -> None:
        for key, count in count_in(config_map).items():
            if watched.get(key, count - 1) != count - 1:
                raise RunError(f"the watch went from {watched[key]} to {count} for {key}")
            watched[key] = count

    with (
        soak.running(
            *("proxy", "--member-cache=configmaps", f"--listen=127.0.0.1:{port}", *flags),
            *(f"--tls-cert-file={plane.certificate}", f"--tls-private-key-file={plane.key}"),
            *("--serving-threads=2", "--member-timeout=1m"),
        ) as process,
        proxy.watch(MERGED, note),
    ):
        updaters = [partial(update, cluster) for cluster in members]
        soak.drive(process, *updaters, list_latest, list_cached, list_cached, watch_briefly)
        soak.expect(process, lambda: watched, written)


def run(soak: Soak) -> None:
    with control_plane() as second:
        planes = {"east": soak.plane, "west": second}
        for name, plane in planes.items():
            stock(plane.api, name)
        flags = [f"--member={name}={plane.kubeconfig}" for name, plane in planes.items()]
        exercise(soak, {name: plane.api for name, plane in planes.items()}, flags)
