"""Every controller is resynced ten times a second, while Pods, Nodes and namespaces come and go."""

from random import Random

from harness.api import Api, Json
from harness.objects import conditions
from soak.soak import Soak, tolerating

LABEL = {"soak": "controller-manager"}
SELECTED = "?labelSelector=soak=controller-manager"
HOME = "lasting"
FLAGS = [
    *("--resync-period=100ms", "--node-monitor-period=100ms", "--kube-api-qps=1000"),
    *("--leader-elect=false", "--secure-port=0", "--use-service-account-credentials"),
    *("--allocate-node-cidrs", "--cluster-cidr=10.128.0.0/12"),
]


def workload(name: str, **spec: object) -> Json:
    labels = {"app": name}
    pod = {"containers": [{"name": "app", "image": "app"}], "nodeSelector": LABEL}
    template = {"metadata": {"labels": labels}, "spec": pod}
    whole = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return {"metadata": {"name": name}, "spec": whole}


def stock(api: Api, namespace: str) -> None:
    api.create("/api/v1/namespaces", {"metadata": {"name": namespace, "labels": LABEL}})
    core = f"/api/v1/namespaces/{namespace}"
    name = {"metadata": {"name": "web"}}
    api.create(f"{core}/resourcequotas", name | {"spec": {"hard": {"pods": "1000"}}})
    service = {"selector": {"app": "web"}, "clusterIP": "None"}
    api.create(f"{core}/services", name | {"spec": service})
    api.create(f"/apis/apps/v1/namespaces/{namespace}/deployments", workload("web", replicas=2))


class Pods:
    """Scales a Deployment, and deletes its Pods and the DaemonSet's or makes them ready."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.replicas = 2

    def __call__(self, chance: Random) -> None:
        path = f"/api/v1/namespaces/{HOME}/pods"
        pods = self._api.get(path)["items"]
        if not pods or chance.random() < 0.1:
            self.replicas = chance.randint(1, 8)
            scale = {"spec": {"replicas": self.replicas}}
            self._api.patch(f"/apis/apps/v1/namespaces/{HOME}/deployments/web", scale)
            return
        path += "/" + chance.choice(pods)["metadata"]["name"]
        with tolerating(404):
            if chance.random() < 0.3:
                self._api.delete(path)
            else:
                ready = conditions(chance.random() < 0.8)
                status = {"phase": "Running", "podIP": "10.1.0.1", "conditions": ready}
                self._api.patch(f"{path}/status", {"status": status})


class Nodes:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.names: set[str] = set()

    def __call__(self, chance: Random) -> None:
        name = f"soak-{chance.randint(1, 8)}"
        if name not in self.names:
            node = {"metadata": {"name": name, "labels": LABEL}}
            self._api.create("/api/v1/nodes", {**node, "status": {"conditions": conditions(True)}})
            self.names.add(name)
        elif chance.random() < 0.3:
            self._api.delete(f"/api/v1/nodes/{name}")
            self.names.remove(name)
        else:
            cordon = {"spec": {"unschedulable": chance.random() < 0.5}}
            self._api.patch(f"/api/v1/nodes/{name}", cordon)


class Namespaces:
    """A name is used again once its namespace has gone."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.names = {HOME}

    def __call__(self, chance: Random) -> None:
        name = f"passing-{chance.randint(1, 8)}"
        if not self._api.has(f"/api/v1/namespaces/{name}"):
            # Admission may still take it for the old namespace, which was terminating.
            with tolerating(403):
                stock(self._api, name)
            self.names.add(name)
        elif name in self.names and chance.random() < 0.05:
            self._api.delete(f"/api/v1/namespaces/{name}")
            self.names.remove(name)


def state_of(api: Api) -> Json:
    def items(path: str) -> list[Json]:
        return list(api.get(path)["items"])

    pods = [pod["metadata"]["labels"]["app"] for pod in items(f"/api/v1/namespaces/{HOME}/pods")]
    quota = api.get(f"/api/v1/namespaces/{HOME}/resourcequotas/web")["status"]
    ranges = {node["spec"].get("podCIDR") for node in items(f"/api/v1/nodes{SELECTED}")}
    return {
        "namespaces": {each["metadata"]["name"] for each in items(f"/api/v1/namespaces{SELECTED}")},
        "web": pods.count("web"),
        "agents": pods.count("agent"),
        "ranges": len(ranges - {None}),
        "quota": quota.get("used", {}).get("pods"),
    }


def run(soak: Soak) -> None:
    api = soak.plane.api
    stock(api, HOME)
    agent = workload("agent")
    # Nothing renews these Nodes' Leases, so a long run finds them unreachable.
    agent["spec"]["template"]["spec"]["tolerations"] = [{"operator": "Exists"}]
    api.create(f"/apis/apps/v1/namespaces/{HOME}/daemonsets", agent)
    pods, nodes, namespaces = Pods(api), Nodes(api), Namespaces(api)
    with soak.running("controller-manager", *FLAGS) as process:
        soak.drive(process, pods, nodes, namespaces)
        wanted = {
            "namespaces": namespaces.names,
            "web": pods.replicas,
            "agents": len(nodes.names),
            "ranges": len(nodes.names),
            "quota": str(pods.replicas + len(nodes.names)),
        }
        soak.expect(process, lambda: state_of(api), wanted)
