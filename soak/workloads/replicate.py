"""A Secret goes to every namespace, while it changes and namespaces come and go without pause."""

from collections import deque
from random import Random

from harness.api import Api, Json
from harness.objects import NAMESPACES, SECRETS, encoded
from soak.soak import Actor, Soak


def remove_namespace(api: Api, name: str) -> None:
    """As the namespace controller would, but without its pause of five seconds."""
    path = f"{NAMESPACES}/{name}"
    api.delete(path)
    api.delete(f"{path}/secrets")
    api.request("PUT", f"{path}/finalize", {"metadata": {"name": name}, "spec": {"finalizers": []}})


def churner(api: Api) -> Actor:
    living: deque[str] = deque()

    def churn(chance: Random) -> None:
        living.append(f"churn-{chance.getrandbits(48):x}")
        api.create_namespace(living[-1])
        if len(living) > 5:
            remove_namespace(api, living.popleft())

    return churn


def run(soak: Soak) -> None:
    api = soak.plane.api
    annotations = {"replicator.v1.mittwald.de/replicate-to": "*"}
    api.create(SECRETS, {"metadata": {"name": "shared", "annotations": annotations}})

    def edit_source(chance: Random) -> None:
        api.patch(f"{SECRETS}/shared", {"data": {"value": encoded(chance.randbytes(32))}})

    def copies() -> dict[str, Json | None]:
        secrets = api.get("/api/v1/secrets?fieldSelector=metadata.name=shared")["items"]
        data = {secret["metadata"]["namespace"]: secret.get("data") for secret in secrets}
        names = (item["metadata"]["name"] for item in api.get(NAMESPACES)["items"])
        return {name: data.get(name) for name in names}

    with soak.running("replicate") as process:
        soak.drive(process, edit_source, *(churner(api) for _ in range(3)))
        soak.expect(process, copies, dict.fromkeys(copies(), api.get(f"{SECRETS}/shared")["data"]))
