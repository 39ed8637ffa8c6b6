"""python3 -m deploy.portable BUILD OUT: makes the tarball, the images and their SBOM."""

import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from deploy.portable.oci import owned_by_root, write_image
from deploy.portable.sbom import bill_of_materials

PROJECT = Path(__file__).resolve().parents[2]
# As the Dockerfile's stages. kubeadm's files can be read only by root.
IMAGES = {
    "keelson": {"User": "65532:65532", "Entrypoint": ["/usr/bin/keelson"]},
    "keelson-controller-manager": {
        "User": "0:0",
        "Entrypoint": ["/usr/local/bin/kube-controller-manager"],
    },
}


def write_tarball(root: Path, launcher: Path, top: Path, archive: Path) -> None:
    """Lays the image's files out in `top` as launcher.cpp expects them."""
    for folder in ("bin", "lib", "libexec", "share"):
        (top / folder).mkdir(parents=True)
    subprocess.run(["install", "-s", launcher, top / "bin/keelson"], check=True)
    shutil.copy(root / "usr/bin/keelson", top / "libexec")
    for library in root.glob("**/*.so*"):
        is_loader = library.name.startswith("ld-linux")
        shutil.copy(library, top / "lib" / ("keelson" if is_loader else library.name))
    shutil.copy(root / "etc/ssl/certs/ca-certificates.crt", top / "share")
    for folder in ("zoneinfo", "doc"):
        shutil.copytree(root / "usr/share" / folder, top / "share" / folder, symlinks=True)
    shutil.copy(PROJECT / "README.md", top)
    shutil.copytree(PROJECT / "docs", top / "docs")
    shutil.copytree(PROJECT / "deploy/chart", top / "deploy/chart")
    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        tar.add(top, top.name, filter=owned_by_root)


def main(build: Path, out: Path) -> None:
    os.umask(0o022)
    out.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([build / "keelson", "--version"], text=True).split()[1]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        subprocess.run([PROJECT / "deploy/image/root.sh", build / "keelson", root], check=True)
        sbom = out / f"keelson-{version}.spdx.json"
        sbom.write_text(bill_of_materials(root, version))
        own = root / "usr/share/doc/keelson"
        own.mkdir()
        shutil.copy(sbom, own / "sbom.spdx.json")
        shutil.copy(PROJECT / "LICENSE", own)

        for name, config in IMAGES.items():
            path = {"Env": ["PATH=/usr/local/bin:/usr/bin"]}
            archive = out / f"{name}-{version}.oci.tar"
            write_image(root, f"localhost/{name}:{version}", {**config, **path}, archive)
        tarball = out / f"keelson-{version}-linux-{platform.machine()}.tar.gz"
        write_tarball(root, build / "keelson_launcher", Path(folder, f"keelson-{version}"), tarball)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
