"""The cluster's programs during one boot, and the means to use it."""

import http.client
import os
import subprocess
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from e2e import configuration
from e2e.configuration import ADDRESS, ETC, NODE, PKI, PODS, PROXY_PORT, SERVICES, command_of
from harness.api import Api, Json
from harness.process import Command, Process, RunError, wait_until

LOGS = Path("/var/log/e2e")
ADMIN = ETC / "super-admin.conf"
KUBELET_CACHE = "pods,nodes,services,secrets,configmaps,csidrivers,runtimeclasses"
NETWORK = f"""
hostname {NODE}
mount -n -t tmpfs none /run
mount --make-rshared /
ip link add eth0 type veth peer name eth1
ip address add {ADDRESS}/24 dev eth0
for link in lo eth0 eth1; do ip link set $link up; done
ip route add {SERVICES} dev eth0
echo 1 >/proc/sys/net/ipv4/ip_forward
"""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise RunError(otherwise)


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    require(done.returncode == 0, f"{' '.join(map(str, command))}: {done.stderr[-2000:]}")
    return done.stdout


def eventually(what: str, is_done: Callable[[], object], seconds: float = 240) -> None:
    """An error on the way counts as not yet, and the last is told."""
    errors = [""]

    def attempt() -> object:
        try:
            return is_done()
        except (RunError, OSError, LookupError, http.client.HTTPException) as error:
            errors[0] = f"; the last error was {error!r}"
            return False

    try:
        wait_until(what, attempt, seconds)
    except RunError as error:
        raise RunError(f"{error}{errors[0]}") from None


def is_ready(thing: Json) -> bool:
    conditions = thing["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


class Cluster:
    """Its processes end with the boot. keelson is its controller manager, as a static Pod."""

    api: Api
    token: str
    kubelet: Process

    def __init__(self, boot: int) -> None:
        self.boot = boot
        self._started = 0
        os.environ["KUBECONFIG"] = str(ADMIN)

    def launch(self, command: Command) -> Process:
        self._started += 1
        name = f"{self.boot}-{self._started:02}-{Path(command[0]).name}.log"
        return Process(command, LOGS / name)

    def start(self) -> None:
        run("sh", "-ec", NETWORK)
        if self.boot == 1:
            configuration.write_all()
        self.launch(["containerd", "--config", ETC / "containerd.toml"])
        self.launch(["etcd", "--data-dir=/var/lib/etcd"])
        self.launch(command_of(ETC / "manifests/kube-apiserver.yaml"))
        eventually("the API server", lambda: run("kubectl", "get", "--raw=/readyz"))
        if self.boot == 1:
            self._provision()
        self.token = run("kubectl", "create", "token", "e2e", "-n", "kube-system").strip()
        self.api = Api(6443, PKI / "ca.crt", self.token)
        self.launch([*command_of(ETC / "manifests/kube-scheduler.yaml"), "--leader-elect=false"])
        self._start_proxy()
        self.start_kubelet()
        self._start_kube_proxy()

    def _provision(self) -> None:
        for archive in Path("images").glob("*.oci.tar"):
            run("ctr", "--namespace=k8s.io", "images", "import", archive)
        configuration.kubeadm("bootstrap-token")
        run("kubectl", "create", "serviceaccount", "e2e", "-n", "kube-system")
        grant = ["--clusterrole=cluster-admin", "--serviceaccount=kube-system:e2e"]
        run("kubectl", "create", "clusterrolebinding", "e2e", *grant)

    def _start_proxy(self) -> None:
        """The one that the kubelet talks to. It runs on the host, from the tarball."""
        proxy = self.launch(
            [
                *("keelson", "proxy", f"--kubeconfig={ADMIN}", f"--listen=:{PROXY_PORT}"),
                f"--tls-cert-file={PKI}/apiserver.crt",
                f"--tls-private-key-file={PKI}/apiserver.key",
                f"--client-ca-file={PKI}/ca.crt",
                "--authorization-mode=Node,RBAC",
                f"--cache={KUBELET_CACHE}",
                "--status-addr=127.0.0.1:9110",
            ]
        )
        probe = Api(PROXY_PORT, PKI / "ca.crt", self.token)
        proxy.wait_until("the kubelet's proxy", lambda: probe.has("/readyz"))

    def start_kubelet(self) -> None:
        self.kubelet = self.launch(
            [
                *("kubelet", f"--config={ETC}/kubelet.yaml", f"--node-ip={ADDRESS}"),
                f"--bootstrap-kubeconfig={ETC}/bootstrap-kubelet.conf",
                f"--kubeconfig={ETC}/kubelet.conf",
            ]
        )

    def _start_kube_proxy(self) -> None:
        # The limits of connection tracking are the host's.
        untuned = ("max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait")
        self.launch(
            [
                *("kube-proxy", f"--kubeconfig={ADMIN}", "--proxy-mode=nftables"),
                f"--cluster-cidr={PODS}",
                "--feature-gates=KubeletInUserNamespace=true",
                *(f"--conntrack-{name}=0" for name in untuned),
            ]
        )

    def apply(self, manifests: str) -> None:
        run("kubectl", "apply", "--filename=-", stdin=manifests)

    def items(self, path: str) -> list[Json]:
        return list(self.api.get(path)["items"])

    def await_rollout(self, namespace: str, workload: str) -> None:
        run("kubectl", "rollout", "status", "--timeout=4m", "-n", namespace, workload)

    def service_address(self, namespace: str, name: str) -> str:
        service = self.api.get(f"/api/v1/namespaces/{namespace}/services/{name}")
        return str(service["spec"]["clusterIP"])

    def diagnosis(self) -> str:
        parts = []
        for log in (*sorted(LOGS.glob(f"{self.boot}-*")), *Path("/var/log/pods").glob("*/*/*.log")):
            lines = log.read_text(errors="replace").splitlines()[-12:]
            parts.append(f"== {log}\n" + "\n".join(line[:400] for line in lines))
        with suppress(RunError):
            parts.append(run("kubectl", "get", "--request-timeout=9s", "-A", "nodes,csr,pods,pvc"))
            parts.append(run("kubectl", "events", "-A", "--types=Warning")[-4000:])
        return "\n".join(parts)


def fetch(address: str, port: int, path: str) -> str:
    with closing(http.client.HTTPConnection(address, port, timeout=2)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()
