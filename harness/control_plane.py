"""A throwaway etcd and kube-apiserver on loopback."""

import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.api import Api, answers
from harness.process import Command, Process, RunError, find_program, free_port


class ControlPlane:
    """It has RBAC and one user, who may do everything, but no kubelet. See control_plane()."""

    def __init__(self, stack: ExitStack, api_server_flags: Sequence[str]) -> None:
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keelson-")))
        self.port = free_port()
        self.token = secrets.token_hex(16)
        # Self-signed for 127.0.0.1, so other servers on loopback can use it too.
        self.certificate = self.folder / "server.crt"
        self.key = self.folder / "server.key"
        self._write_credentials()
        self.kubeconfig = self.write_kubeconfig(self.port)
        self.api = Api(self.port, self.certificate, self.token)
        self.etcd_port = free_port()
        self.etcd, etcd_url = self._start_etcd()
        self._api_server_flags = [f"--etcd-servers={etcd_url}", *api_server_flags]
        self.api_server = self._start_api_server(self._api_server_flags)

    def restart_api_server(self, *more_flags: str) -> None:
        """Kills it, as a crash would, and returns once a new one is ready."""
        self.api_server.kill()
        self.api_server = self._start_api_server([*self._api_server_flags, *more_flags])

    def start(self, command: Command, settings: Mapping[str, str] | None = None) -> Process:
        """It ends with the control plane, or with a `with` block of its own."""
        name = Path(command[0]).name
        log = self.folder / f"{name}-{len(list(self.folder.glob('*.log')))}.log"
        environment = {**self.environment(), **(settings or {})}
        return self._stack.enter_context(Process(command, log, environment))

    def environment(self) -> dict[str, str]:
        """Keeps a client away from the user's own cluster, settings and cache."""
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "kubectl"),
            "KUBERC": "off",
        }

    def write_kubeconfig(self, port: int) -> Path:
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(self.certificate),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "current-context": "local",
        }
        file = self.folder / f"kubeconfig-{port}"
        file.write_text(json.dumps(config, indent=2))
        return file

    def start_controllers(
        self, *controllers: str, flags: Sequence[str] = (), program: Command = ()
    ) -> Process:
        """Runs kube-controller-manager, or `program`, with these, such as "namespace"."""
        port = free_port()
        process = self.start(
            [
                *(program or [find_program("kube-controller-manager")]),
                f"--kubeconfig={self.kubeconfig}",
                f"--controllers={','.join(controllers)}",
                "--leader-elect=false",
                "--kube-api-qps=1000",
                "--kube-api-burst=2000",
                *self._serving_flags(port),
                *flags,
            ]
        )
        probe = Api(port, self.certificate, self.token)
        process.wait_until("kube-controller-manager to start", lambda: probe.has("/healthz"))
        return process

    def _write_credentials(self) -> None:
        request = "req -x509 -nodes -days 365 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        request += " -subj /CN=keelson -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
        files: Command = ["-out", self.certificate, "-keyout", self.key]
        subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def _serving_flags(self, port: int) -> list[str]:
        return [
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
        ]

    def _start_etcd(self) -> tuple[Process, str]:
        port = self.etcd_port
        clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        process = self.start(
            [
                find_program("etcd-current", "etcd"),
                f"--data-dir={self.folder / 'etcd'}",
                f"--listen-client-urls={clients}",
                f"--advertise-client-urls={clients}",
                f"--listen-peer-urls={peers}",
                f"--initial-advertise-peer-urls={peers}",
                f"--initial-cluster=default={peers}",
                f"--quota-backend-bytes={8 << 30}",
                "--unsafe-no-fsync",
            ]
        )
        process.wait_until("etcd to start", lambda: answers(port, "/health"))
        return process, clients

    def _start_api_server(self, flags: Sequence[str]) -> Process:
        # A second --authorization-mode would add to the first.
        has_mode = any(flag.startswith("--authorization-mode=") for flag in flags)
        process = self.start(
            [
                find_program("kube-apiserver"),
                *self._serving_flags(self.port),
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                f"--token-auth-file={self.folder / 'tokens.csv'}",
                *([] if has_mode else ["--authorization-mode=RBAC"]),
                "--service-account-issuer=https://kubernetes.default.svc",
                f"--service-account-key-file={self.certificate}",
                f"--service-account-signing-key-file={self.key}",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--disable-admission-plugins=ServiceAccount",
                "--allow-privileged=true",
                *flags,
            ]
        )
        paths = ["/readyz", "/api/v1/namespaces/default"]
        process.wait_until("kube-apiserver to start", lambda: all(map(self.api.has, paths)))
        return process


@contextmanager
def control_plane(*api_server_flags: str) -> Iterator[ControlPlane]:
    """Leaving the block ends its processes and removes its files."""
    with ExitStack() as stack:
        yield ControlPlane(stack, api_server_flags)


def output_of(plane: ControlPlane, command: Command, stdin: str = "") -> str:
    done = subprocess.run(
        command,
        input=stdin,
        capture_output=True,
        env=os.environ | plane.environment(),
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise RunError(f"{command[0]} failed: {done.stderr[-2000:]}")
    return done.stdout


def kubectl(plane: ControlPlane, *arguments: str | Path, stdin: str = "") -> str:
    return output_of(plane, [find_program("kubectl"), *arguments], stdin)


def wait_for_crds(plane: ControlPlane) -> None:
    """`kubectl wait --for=condition` fails on a CRD so new that its conditions are null."""
    for state in ("jsonpath={.status.conditions[0].type}", "condition=Established"):
        kubectl(plane, "wait", f"--for={state}", "--timeout=5m", "crd", "--all")
