"""What the API server says of its own resources."""

import json
import subprocess
from typing import Any, NamedTuple

Json = dict[str, Any]


class GroupVersion(NamedTuple):
    """Its discovery document, and its OpenAPI definitions by name."""

    listing: Json
    types: Json

    def resources(self) -> list[Json]:
        """Without the subresources."""
        return [each for each in self.listing["resources"] if "/" not in each["name"]]

    def definition_name(self, kind: str) -> str:
        """Empty if OpenAPI does not describe the kind."""
        wanted = (self.listing["groupVersion"], kind)
        name: str
        for name, definition in self.types.items():
            for each in definition.get("x-kubernetes-group-version-kind", []):
                if (api_version(each["group"], each["version"]), each["kind"]) == wanted:
                    return name
        return ""


def get(path: str) -> Json:
    reply: Json = json.loads(subprocess.check_output(["kubectl", "get", "--raw", path]))
    return reply


def group_versions() -> list[GroupVersion]:
    groups = get("/apis")["groups"]
    paths = ["/api/v1"] + [
        f"/apis/{version['groupVersion']}" for group in groups for version in group["versions"]
    ]
    return [
        GroupVersion(get(path), get(f"/openapi/v3{path}")["components"]["schemas"])
        for path in paths
    ]


def referenced(schema: Json) -> str:
    reference: str = schema.get("allOf", [schema])[0].get("$ref", "")
    return reference.rpartition("/")[2]


def api_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version
