"""The tables of built-in kinds, and of how their fields merge."""

import json
from typing import NamedTuple

from schema.openapi import GroupVersion, Json, api_version, referenced

OBJECT_META = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"


class Row(NamedTuple):
    """How one field merges. `fields` holds only those under which something is unusual."""

    traits: tuple[str, ...] = ()
    merge_key: str = ""
    list_keys: str = ""
    fields: tuple[tuple[str, "Row"], ...] = ()


def describe(schema: Json, types: Json, ancestors: tuple[str, ...] = ()) -> Row:
    content = schema.get("items", schema)
    name = referenced(content)
    if name in ancestors:
        return Row()
    if name:
        ancestors += (name,)
    definition = types[name] if name else content
    properties = definition.get("properties", {})
    fields = [(key, describe(each, types, ancestors)) for key, each in sorted(properties.items())]

    strategies = schema.get("x-kubernetes-patch-strategy", "").split(",")
    list_type = schema.get("x-kubernetes-list-type")
    map_type = schema.get("x-kubernetes-map-type", definition.get("x-kubernetes-map-type"))
    traits = {
        "kMerges": "merge" in strategies and "items" in schema,
        "kRetainsKeys": "retainKeys" in strategies,
        "kReplaces": "replace" in strategies,
        "kSet": list_type == "set",
        "kAtomicMap": map_type == "atomic" and "items" not in schema,
    }
    list_keys = [
        f"{key}={default}" if (default := properties[key].get("default")) else key
        for key in schema.get("x-kubernetes-list-map-keys", [])
    ]
    return Row(
        tuple(trait for trait, present in traits.items() if present),
        schema.get("x-kubernetes-patch-merge-key", ""),
        ",".join(list_keys),
        tuple((key, row) for key, row in fields if row != Row()),
    )


def kind_columns(listing: Json, resource: Json) -> tuple[str | bool, ...]:
    group, _, version = listing["groupVersion"].rpartition("/")
    subresources = []
    for each in listing["resources"]:
        parent, _, name = each["name"].partition("/")
        if name and parent == resource["name"]:
            own = (
                (each.get("group", ""), each["version"]) if "version" in each else (group, version)
            )
            subresources.append(f"{name}={api_version(*own)}/{each['kind']}")
    return (
        group,
        version,
        resource["kind"],
        resource["name"],
        resource["namespaced"],
        ",".join(resource.get("shortNames", [])),
        ",".join(subresources),
    )


class Tables:
    """Equal runs of fields are stored once."""

    def __init__(self) -> None:
        self.runs: dict[tuple[tuple[str, Row], ...], int] = {}
        self.row_lines: list[str] = ["{}"]
        self.root_lines: list[str] = []
        self.kind_lines: list[str] = []

    def add_run(self, fields: tuple[tuple[str, Row], ...]) -> int:
        """Stores the fields side by side, and gives the index of the first."""
        if not fields:
            return 0
        if fields not in self.runs:
            lines = [self.row_line(name, row) for name, row in fields]
            self.runs[fields] = len(self.row_lines)
            self.row_lines += lines
        return self.runs[fields]

    def row_line(self, name: str, row: Row) -> str:
        columns = [json.dumps(name), str(self.add_run(row.fields)), str(len(row.fields))]
        columns += [" | ".join(row.traits) or "0", f'"{row.merge_key}"', f'"{row.list_keys}"']
        while columns[-1] in ("0", '""') and len(columns) > 1:
            columns.pop()
        return "{" + ", ".join(columns) + "}"

    def add_root(self, row: Row) -> int:
        return self.add_run((("", row),))


def array(element: str, name: str, lines: list[str]) -> str:
    body = "".join(f"    {line},\n" for line in lines)
    return f"constexpr std::array<{element}, {len(lines)}> {name}{{{{\n{body}}}}};\n"


def files(served: list[GroupVersion]) -> dict[str, str]:
    """The text of each file, by its path in the checkout."""
    tables = Tables()
    core = served[0].types
    any_object = tables.add_root(describe({"properties": {"metadata": core[OBJECT_META]}}, core))
    for each in served:
        for resource in each.resources():
            definition = each.types.get(each.definition_name(resource["kind"]), {})
            tables.root_lines.append(str(tables.add_root(describe(definition, each.types))))
            columns = json.dumps(kind_columns(each.listing, resource))
            tables.kind_lines.append("{" + columns[1:-1] + "}")
    roots = ", ".join(tables.root_lines)
    return {
        "src/api/schema_tables.inc": array("BuiltinKind", "kBuiltinKinds", tables.kind_lines)
        + f"constexpr std::array<std::uint16_t, kBuiltinKinds.size()> kRootRows{{{roots}}};\n"
        + f"constexpr std::uint16_t kAnyObjectRow = {any_object};\n"
        + array("SchemaRow", "kSchemaRows", tables.row_lines)
    }
