"""The node's files, written at its first boot. kubeadm makes the keys and the command lines."""

import json
import re
import subprocess
from pathlib import Path

from e2e.files import BUSYBOX
from harness.api import Json

NODE = "node1"
ADDRESS = "10.77.0.1"
SERVICES = "10.96.0.0/16"
PODS = "10.244.0.0/16"
PROXY_PORT = 7443
BOOTSTRAP_TOKEN = "e2e000.0123456789abcdef"
ETC = Path("/etc/kubernetes")
PKI = ETC / "pki"
STATIC_POD = ETC / "static/kube-controller-manager.yaml"
# The API server shows this certificate to the webhook.
WEBHOOK_CLIENT = "apiserver-kubelet-client"


def write(name: str, *documents: Json) -> None:
    (ETC / name).parent.mkdir(parents=True, exist_ok=True)
    (ETC / name).write_text("\n---\n".join(map(json.dumps, documents)))


def kubeadm(*phase: str) -> None:
    command = ["kubeadm", "init", "phase", *phase, f"--config={ETC}/kubeadm.yaml"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def command_of(manifest: Path) -> list[str]:
    """The program and the flags in one of kubeadm's manifests."""
    return [manifest.stem, *re.findall(r"^ +- (--.*)$", manifest.read_text(), re.MULTILINE)]


def write_control_plane() -> None:
    def flags(values: dict[str, str]) -> Json:
        return {"extraArgs": [{"name": name, "value": value} for name, value in values.items()]}

    version = subprocess.check_output(["kubeadm", "version", "-o", "short"], text=True)
    api = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    node = {
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": ADDRESS},
        "nodeRegistration": {"name": NODE},
        "bootstrapTokens": [{"token": BOOTSTRAP_TOKEN}],
    }
    cluster = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": re.split(r"[-+\n]", version)[0],
        "encryptionAlgorithm": "ECDSA-P256",
        "etcd": {"external": {"endpoints": ["http://127.0.0.1:2379"]}},
        "networking": {"serviceSubnet": SERVICES, "podSubnet": PODS},
        "apiServer": {"certSANs": ["127.0.0.1"]}
        | flags({"admission-control-config-file": f"{ETC}/admission.yaml"}),
        # The kubelet then renews its certificate within 132 s. /usr cannot be written here.
        "controllerManager": flags(
            {"cluster-signing-duration": "3m", "flex-volume-plugin-dir": "/var/lib/flex"}
        ),
    }
    write("kubeadm.yaml", api | node, api | cluster)
    for phase in ("certs", "kubeconfig", "control-plane"):
        kubeadm(phase, "all")
    # The kubelet must ask for its own.
    (ETC / "kubelet.conf").unlink()

    (archive,) = Path("images").glob("keelson-controller-manager-*.oci.tar")
    name, _, tag = archive.name.removesuffix(".oci.tar").rpartition("-")
    original = (ETC / "manifests" / STATIC_POD.name).read_text()
    STATIC_POD.parent.mkdir()
    STATIC_POD.write_text(re.sub(r"image: .*", f"image: localhost/{name}:{tag}", original))


def write_webhook_client() -> None:
    files = {
        "client-certificate": f"{PKI}/{WEBHOOK_CLIENT}.crt",
        "client-key": f"{PKI}/{WEBHOOK_CLIENT}.key",
    }
    users = [{"name": "keelson-policy.keelson.svc", "user": files}]
    write("webhooks.conf", {"apiVersion": "v1", "kind": "Config", "users": users})
    api = {"apiVersion": "apiserver.config.k8s.io/v1"}
    client = {"kind": "WebhookAdmissionConfiguration", "kubeConfigFile": f"{ETC}/webhooks.conf"}
    plugins = [
        {"name": f"{kind}AdmissionWebhook", "configuration": api | client}
        for kind in ("Validating", "Mutating")
    ]
    write("admission.yaml", api | {"kind": "AdmissionConfiguration", "plugins": plugins})


def write_runtime() -> None:
    addresses = {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
    plugins = [{"type": "ptp", "ipam": addresses}]
    write("cni/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": plugins})
    # A user namespace has no say over cgroups, AppArmor or the OOM killer.
    (ETC / "containerd.toml").write_text(f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{bin_dir = "{Path.cwd()}/cni", conf_dir = "{ETC}/cni"}}
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
""")


def write_kubelet() -> None:
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "staticPodPath": str(STATIC_POD.parent),
        "fileCheckFrequency": "1s",
        "rotateCertificates": True,
        "authentication": {"x509": {"clientCAFile": f"{PKI}/ca.crt"}},
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "localStorageCapacityIsolation": False,
        "makeIPTablesUtilChains": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        "volumePluginDir": "/var/lib/flex",
    }
    write("kubelet.yaml", settings)
    proxy = {"server": f"https://{ADDRESS}:{PROXY_PORT}", "certificate-authority": f"{PKI}/ca.crt"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "proxy", "cluster": proxy}],
        "users": [{"name": "new", "user": {"token": BOOTSTRAP_TOKEN}}],
        "contexts": [{"name": "join", "context": {"cluster": "proxy", "user": "new"}}],
        "current-context": "join",
    }
    write("bootstrap-kubelet.conf", kubeconfig)


def write_all() -> None:
    write_control_plane()
    write_webhook_client()
    write_runtime()
    write_kubelet()
