"""Fills a folder with all that the cluster needs, since its user may not read the originals."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from deploy.portable.oci import write_image
from harness.process import CACHE, RunError, find_program

PROJECT = Path(__file__).resolve().parent.parent
UNPACKED = CACHE / "node"
KUBERNETES = "kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubeadm"
BUSYBOX = "localhost/busybox:e2e"


def unpacked(name: str) -> Path:
    """Distributions differ in which bin or sbin a program is."""
    for path in UNPACKED.glob(f"**/*bin/{name}"):
        return path
    raise RunError(f"{UNPACKED} has no {name}; remove that folder, and `make e2e` fills it")


def add_node(home: Path) -> None:
    for folder in ("bin", "images", "busybox/bin"):
        (home / folder).mkdir(parents=True)
    for package in ("e2e", "harness", "deploy"):
        shutil.copytree(PROJECT / package, home / package)
    for name in (*KUBERNETES.split(), "kubectl", "helm"):
        shutil.copy(find_program(name), home / "bin" / name)
    shutil.copy(find_program("etcd-current", "etcd"), home / "bin/etcd")
    for name in ("containerd", "containerd-shim-runc-v2", "ctr", "runc"):
        shutil.copy(unpacked(name), home / "bin")
    shutil.copytree(UNPACKED / "usr/lib/cni", home / "cni")

    shutil.copy(unpacked("busybox"), home / "busybox/bin")
    for applet in ("sh", "sleep", "httpd", "mkdir"):
        (home / "busybox/bin" / applet).symlink_to("busybox")
    # It is the Pods' sandbox too, in place of `pause`.
    idle = {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM; sleep 9999 & wait"]}
    write_image(home / "busybox", BUSYBOX, idle, home / "images/busybox.oci.tar")


def add_keelson(home: Path, build: Path) -> None:
    """The images and the tarball, as `make package` gives them."""
    subprocess.run([sys.executable, "-m", "deploy.portable", build, home / "images"], check=True)
    (home / "keelson").mkdir()
    (tarball,) = (home / "images").glob("*.tar.gz")
    subprocess.run(
        ["tar", "-xf", tarball, "--strip-components=1"], cwd=home / "keelson", check=True
    )


def add_last_release(home: Path, build: Path) -> None:
    """Builds its image and takes its chart, each as that release would."""
    (commit,) = re.findall(
        r"release_commit (\w{40})", (PROJECT / "tests/LastRelease.cmake").read_text()
    )
    source = build.resolve().parent / f"released-{commit[:7]}"
    if not source.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=PROJECT)
        source.mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    subprocess.run(["make", "build"], cwd=source, check=True)
    root = home / "released/root"
    subprocess.run(["deploy/image/root.sh", "build/release/keelson", root], cwd=source, check=True)
    config = {"User": "65532:65532", "Entrypoint": ["/usr/bin/keelson"]}
    write_image(root, "localhost/keelson:released", config, home / "images/released.oci.tar")
    shutil.copytree(source / "deploy/chart", home / "released/chart")


def open_to_all(home: Path) -> None:
    subprocess.run(["chmod", "-R", "a+rX", home], check=True)
