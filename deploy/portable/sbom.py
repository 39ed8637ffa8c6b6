"""The software bill of materials, in SPDX 2.3."""

import json
import platform
import re
import subprocess
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

# These libraries are only headers, so they are inside the binary and `ldd` does not show them.
COMPILED_IN = ["/usr/include/boost/version.hpp", "/usr/include/protozero/version.hpp"]


def dpkg_query(*arguments: str) -> list[str]:
    return subprocess.check_output(["dpkg-query", *arguments], text=True).splitlines()


def spdx_package(name: str, version: str, purl: str) -> dict[str, Any]:
    reference = {"referenceCategory": "PACKAGE-MANAGER", "referenceType": "purl"}
    return {
        "SPDXID": "SPDXRef-" + re.sub(r"[^A-Za-z0-9.-]", "-", name),
        "name": name,
        "versionInfo": version,
        "downloadLocation": "NOASSERTION",
        "filesAnalyzed": False,
        "externalRefs": [reference | {"referenceLocator": purl}],
    }


def system_packages(names: list[str]) -> list[dict[str, Any]]:
    system = platform.freedesktop_os_release()
    distribution = f"{system['ID']}-{system.get('VERSION_ID', 'unstable')}"
    fields = "--showformat=${Package} ${Version} ${Architecture} ${source:Package}\n"
    packages = []
    for name, version, architecture, source in map(str.split, dpkg_query("-W", fields, *names)):
        # Scanners look advisories up by the source package.
        where = f"arch={architecture}&distro={distribution}&upstream={quote(source)}"
        purl = f"pkg:deb/{system['ID']}/{quote(name)}@{quote(version)}?{where}"
        packages.append(spdx_package(name, version, purl))
    return packages


def bill_of_materials(root: Path, version: str) -> str:
    """Of a root that deploy/image/root.sh has filled."""
    copied = sorted(file.name for file in (root / "var/lib/dpkg/status.d").iterdir())
    compiled = [line.partition(":")[0] for line in dpkg_query("--search", *COMPILED_IN)]
    parts = system_packages(copied + compiled)
    own = spdx_package("keelson", version, f"pkg:generic/keelson@{version}")
    links = [("SPDXRef-DOCUMENT", "DESCRIBES", own["SPDXID"])]
    links += [(own["SPDXID"], "CONTAINS", part["SPDXID"]) for part in parts]
    document = {
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",
        "SPDXID": "SPDXRef-DOCUMENT",
        "name": f"keelson-{version}",
        "documentNamespace": f"https://keelson.dev/spdx/{version}/{uuid.uuid4()}",
        "creationInfo": {
            "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "creators": [f"Tool: keelson-{version}"],
        },
        "packages": [own | {"licenseDeclared": "Apache-2.0"}, *parts],
        "relationships": [
            {"spdxElementId": one, "relationshipType": kind, "relatedSpdxElement": other}
            for one, kind, other in links
        ],
    }
    return json.dumps(document, indent=2) + "\n"
