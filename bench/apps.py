"""Apps that differ as a real cluster's do, so that their objects compress no better.

Each is drawn from its number, so every run has the same ones.
"""

import random

from harness.api import Json
from harness.objects import encoded

_VOCABULARY = """
account api audit auth batch billing broker cache cart catalog client cluster config consumer data
db edge event export feature gateway graph host image import index ingest inventory job key ledger
limit log mail media metrics mode notify order path payment pool port price profile proxy queue
rate region report retry route search server session shard stock store stream sync tax timeout
token topic trace url user vault web worker zone
"""
WORDS = _VOCABULARY.split()
ROOT_CA = "kube-root-ca.crt"


class _Dice(random.Random):
    def words(self, most: int, joint: str = "-") -> str:
        return joint.join(self.sample(WORDS, self.randint(1, most)))

    def hex(self, digits: int) -> str:
        return f"{self.getrandbits(digits * 4):0{digits}x}"

    def setting(self) -> str:
        url = f"https://{self.words(3)}.{self.words(1)}.svc:{self.randint(1024, 9999)}"
        number, digest = str(self.randint(0, 65535)), self.hex(self.randint(8, 64))
        return self.choice([url, number, digest, self.words(4, ","), "true", "false"])

    def named(self, most: int) -> dict[str, str]:
        return {self.words(3): self.setting() for _ in range(self.randint(1, most))}


def has_secret(app: int) -> bool:
    return app % 5 < 3


def has_config_map(app: int) -> bool:
    return app % 2 == 0


def _container(dice: _Dice, app: int, number: int) -> Json:
    name, port = f"{dice.words(2)}-{number}", 1024 + 2000 * number + dice.randrange(2000)
    registry = dice.choice(["registry.example", "images.example/shared", "mirror.example/library"])
    tag = dice.choice([f":{dice.randint(0, 9)}.{dice.randint(0, 40)}", f"@sha256:{dice.hex(64)}"])
    settings = dice.named(24 if number == 0 else 8)
    requests = {"cpu": f"{dice.randint(1, 90)}0m", "memory": f"{16 * dice.randint(1, 63)}Mi"}
    container: Json = {
        "name": name,
        "image": f"{registry}/app-{app}/{name}{tag}",
        "env": [
            {"name": key.upper().replace("-", "_"), "value": settings[key]} for key in settings
        ],
        "resources": {"requests": requests},
        "volumeMounts": [],
    }
    page = {"path": f"/{dice.words(2, '/')}", "port": port}
    probe = {"httpGet": page} if dice.random() < 0.7 else {"tcpSocket": {"port": port}}
    optional = {
        "args": [f"--{key}={value}" for key, value in dice.named(8).items()],
        "ports": [{"name": f"port-{number}", "containerPort": port}],
        "readinessProbe": probe | {"periodSeconds": dice.randint(2, 30)},
        "livenessProbe": probe | {"initialDelaySeconds": dice.randint(1, 120)},
        "securityContext": {"runAsUser": dice.randint(1, 65534), "readOnlyRootFilesystem": True},
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", str(dice.randint(1, 30))]}}},
    }
    return container | {key: value for key, value in optional.items() if dice.random() < 0.5}


def _volumes(dice: _Dice, app: int) -> list[Json]:
    token = {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}}
    sources = [token, {"configMap": {"name": ROOT_CA}}]
    volumes: list[Json] = [{"name": "kube-api-access", "projected": {"sources": sources}}]
    if has_secret(app):
        volumes.append({"name": "secret", "secret": {"secretName": f"app-{app}"}})
    if has_config_map(app):
        volumes.append({"name": "config", "configMap": {"name": f"app-{app}"}})
    scratch = range(dice.randrange(3))
    return volumes + [{"name": f"{dice.words(2)}-{i}", "emptyDir": {}} for i in scratch]


def pod_of(app: int) -> Json:
    """What the app's Pods have in common, before the API server's defaults."""
    dice = _Dice(app)
    containers = [_container(dice, app, i) for i in range(dice.choice([1, 1, 1, 2, 2, 3]))]
    volumes = _volumes(dice, app)
    containers[0]["volumeMounts"] = [
        {"name": each["name"], "mountPath": f"/{dice.words(3, '/')}/{each['name']}"}
        for each in volumes
    ]
    spread = {"maxSkew": dice.randint(1, 3), "topologyKey": "topology.kubernetes.io/zone"}
    optional = {
        "initContainers": [{"name": "init", "image": f"registry.example/{dice.words(2)}:1"}],
        "nodeSelector": {f"example.com/{dice.words(1)}": dice.words(2)},
        "tolerations": [{"key": dice.words(2), "operator": "Exists"}],
        "topologySpreadConstraints": [spread | {"whenUnsatisfiable": "ScheduleAnyway"}],
        "securityContext": {"fsGroup": dice.randint(1, 65534)},
        "terminationGracePeriodSeconds": dice.randint(5, 600),
    }
    spec = {"containers": containers, "volumes": volumes, "serviceAccountName": f"app-{app}"}
    labels = {f"example.com/{dice.words(2)}": dice.words(2) for _ in range(dice.randrange(7))}
    notes = {f"{dice.words(1)}.example/{key}": value for key, value in dice.named(6).items()}
    return {
        "metadata": {"labels": labels, "annotations": notes},
        "spec": spec | {key: value for key, value in optional.items() if dice.random() < 0.35},
    }


def service_of(app: int) -> Json:
    dice = _Dice(f"service {app}")
    numbers = dice.sample(range(80, 9999), dice.randint(1, 3))
    ports = [{"name": f"{dice.words(1)}-{number}", "port": number} for number in numbers]
    metadata = {"name": f"app-{app}", "labels": pod_of(app)["metadata"]["labels"]}
    return {"metadata": metadata, "spec": {"selector": {"app": f"app-{app}"}, "ports": ports}}


def secret_of(app: int) -> Json:
    dice = _Dice(f"secret {app}")
    data = {key: encoded(dice.randbytes(dice.choice([24, 64, 1700]))) for key in dice.named(4)}
    return {"metadata": {"name": f"app-{app}"}, "data": data}


def config_map_of(app: int) -> Json:
    return {"metadata": {"name": f"app-{app}"}, "data": _Dice(f"config {app}").named(60)}


def node_of(number: int) -> Json:
    dice = _Dice(f"node {number}")
    labels = {"kubernetes.io/hostname": f"node-{number}", "example.com/pool": dice.words(1)}
    names = [f"registry.example/{dice.words(3)}@sha256:{dice.hex(64)}" for _ in range(30)]
    images = [{"names": [name], "sizeBytes": dice.getrandbits(29)} for name in names]
    status = {
        "capacity": {"cpu": str(2 ** dice.randint(1, 6)), "pods": "110"},
        "addresses": [{"type": "InternalIP", "address": f"10.0.{number >> 8}.{number & 255}"}],
        "nodeInfo": {"machineID": dice.hex(32), "bootID": dice.hex(32)},
        "images": images[: dice.randint(5, 30)],
    }
    return {"metadata": {"name": f"node-{number}", "labels": labels}, "status": status}
