"""Generated objects, their source and their triggers are edited during a flood of admissions."""

from random import Random

from harness.api import Api, Json, RefusalError
from harness.control_plane import kubectl, output_of, wait_for_crds
from harness.objects import POLICIES, encoded, policies_are_ready
from harness.process import RunError, free_port
from soak.soak import Soak, tolerating

MAPS = "/api/v1/namespaces/generate/configmaps"
SECRETS = "/api/v1/namespaces/generate/secrets"
TRIGGERS = [f"trigger-{i}" for i in range(10)]


def rule(name: str, objects: str, **action: Json) -> Json:
    resources = {"kinds": ["ConfigMap"], "namespaces": ["generate"], "names": [objects]}
    return {"name": name, "match": {"any": [{"resources": resources}]}, **action}


def target(suffix: str, **content: Json) -> Json:
    name = "{{ request.object.metadata.name }}-" + suffix
    place = {"apiVersion": "v1", "kind": "Secret", "namespace": "generate", "name": name}
    return {**place, "synchronize": True, **content}


RULES = [
    rule(
        "clone",
        "trigger-*",
        generate=target("clone", clone={"namespace": "generate", "name": "source"}),
    ),
    rule("data", "trigger-*", generate=target("data", data={"data": {"value": "MQ=="}})),
    rule("mark", "*", mutate={"patchStrategicMerge": {"metadata": {"labels": {"seen": "true"}}}}),
    rule("refuse", "bad", validate={"failureAction": "Enforce", "deny": {}}),
]


def admit(api: Api, name: str) -> bool:
    """Whether a dry run of a ConfigMap got the verdict that it should."""
    try:
        made = api.create(f"{MAPS}?dryRun=All", {"metadata": {"name": name}})
    except RefusalError as refusal:
        if "denied the request" not in str(refusal):
            raise
        return name == "bad"
    return name != "bad" and made["metadata"].get("labels") == {"seen": "true"}


def secrets(api: Api) -> Json:
    return {item["metadata"]["name"]: item.get("data") for item in api.get(SECRETS)["items"]}


def wanted_secrets(api: Api) -> Json:
    source = api.get(f"{SECRETS}/source")["data"]
    wanted = {"source": source}
    for name in (item["metadata"]["name"] for item in api.get(MAPS)["items"]):
        wanted |= {f"{name}-clone": source, f"{name}-data": {"value": "MQ=="}}
    return wanted


def run(soak: Soak) -> None:
    plane, api, port = soak.plane, soak.plane.api, free_port()
    kubectl(plane, "create", "-f-", stdin=output_of(plane, [soak.keelson, "policy", "crds"]))
    wait_for_crds(plane)
    # It removes the reports of deleted triggers.
    plane.start_controllers("garbagecollector")
    for name in ("keelson", "generate"):
        api.create_namespace(name)
    api.create(SECRETS, {"metadata": {"name": "source"}, "data": {"value": "MA=="}})
    head = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "soak"}}
    api.create(POLICIES, head | {"spec": {"rules": RULES}})

    def flood(chance: Random) -> None:
        if not admit(api, name := chance.choice(["good", "bad", "trigger-dry"])):
            raise RunError(f"the ConfigMap {name} got the wrong verdict")

    def toggle_trigger(chance: Random) -> None:
        name = chance.choice(TRIGGERS)
        if api.has(f"{MAPS}/{name}"):
            api.delete(f"{MAPS}/{name}")
        else:
            api.create(MAPS, {"metadata": {"name": name}})

    def edit(name: str, chance: Random) -> None:
        api.patch(f"{SECRETS}/{name}", {"data": {"value": encoded(chance.randbytes(8))}})

    def harm_target(chance: Random) -> None:
        name = f"{chance.choice(TRIGGERS)}-{chance.choice(['clone', 'data'])}"
        with tolerating(404, 409):
            if chance.random() < 0.3:
                api.delete(f"{SECRETS}/{name}")
            else:
                edit(name, chance)

    with soak.running(
        *("policy", "serve", "--namespace=keelson", f"--listen=127.0.0.1:{port}"),
        f"--webhook-url=https://127.0.0.1:{port}",
    ) as process:
        process.wait_until(
            "the policy",
            lambda: policies_are_ready(plane) and admit(api, "bad") and admit(api, "good"),
        )
        actors = [flood, flood, flood, toggle_trigger, harm_target]
        soak.drive(process, *actors, lambda chance: edit("source", chance))
        soak.expect(process, lambda: secrets(api), wanted_secrets(api))
