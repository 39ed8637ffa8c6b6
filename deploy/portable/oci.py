"""Writes an OCI image archive, which containerd, Podman, skopeo and `docker load` read."""

import gzip
import hashlib
import io
import json
import platform
import tarfile
from pathlib import Path
from typing import Any

MEDIA = "application/vnd.oci.image"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mtime = int(entry.mtime)
    return entry


def digest_of(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def write_image(root: Path, name: str, config: dict[str, Any], archive: Path) -> None:
    """One layer with the files in `root`. `name` has a repository and a tag."""
    files: dict[str, bytes] = {}

    def add_blob(kind: str, data: bytes) -> dict[str, Any]:
        digest = digest_of(data)
        files["blobs/" + digest.replace(":", "/")] = data
        return {"mediaType": f"{MEDIA}.{kind}", "digest": digest, "size": len(data)}

    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode="w") as tar:
        for child in sorted(root.iterdir()):
            tar.add(child, child.name, filter=owned_by_root)
    layer = add_blob("layer.v1.tar+gzip", gzip.compress(contents.getvalue(), 6, mtime=0))
    image = {
        "architecture": ARCHITECTURES[platform.machine()],
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [digest_of(contents.getvalue())]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{MEDIA}.manifest.v1+json",
        "config": add_blob("config.v1+json", json.dumps(image).encode()),
        "layers": [layer],
    }
    layer_file, config_file = files
    names = {
        "io.containerd.image.name": name,
        "org.opencontainers.image.ref.name": name.rpartition(":")[2],
    }
    entry = add_blob("manifest.v1+json", json.dumps(manifest).encode()) | {"annotations": names}
    documents = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": {"schemaVersion": 2, "manifests": [entry]},
        # Docker before 25, and crane, read only this one.
        "manifest.json": [{"Config": config_file, "RepoTags": [name], "Layers": [layer_file]}],
    }
    files |= {path: json.dumps(document).encode() for path, document in documents.items()}
    with tarfile.open(archive, "w") as tar:
        for path, data in files.items():
            header = tarfile.TarInfo(path)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
