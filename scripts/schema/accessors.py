"""The typed accessors of the stable APIs. include/keelson/types/accessor.h defines the macros."""

import json
import re
from collections import defaultdict

from schema.openapi import GroupVersion, Json, referenced

STABLE = re.compile(r"\.(\w+)\.(v\d+)\.\w+$")
# For each JSON type, the macro of such a field and the C++ type of such an item in a list.
SCALARS = {
    "string": ("STRING", "std::string_view"),
    "integer": ("INTEGER", "std::int64_t"),
    "number": ("REAL", "double"),
    "boolean": ("BOOL", "bool"),
}
# The keywords of C++, and the macros of the compiler and the C library, that name a field.
RESERVED = re.compile("bool|continue|default|enum|int|linux|not|operator|stdin|template")
# The rule in snake_case() would split these in the wrong place.
ABBREVIATIONS = {"APIV3": "ApiV3", "WWNs": "Wwns", "CIDRs": "Cidrs", "IPs": "Ips", "URLs": "Urls"}


def snake_case(field: str) -> str:
    for abbreviation, word in ABBREVIATIONS.items():
        field = field.replace(abbreviation, word)
    words = re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*", field)
    return "_".join(words).lower()


def method_name(field: str) -> str:
    name = snake_case(field)
    if name == "namespace":
        return "ns"  # As on Object and Key.
    return f"{name}_" if RESERVED.fullmatch(name) else name


def package_of(name: str) -> str:
    """Gives "apps_v1" for "io.k8s.api.apps.v1.Deployment", and nothing for an unstable API."""
    found = STABLE.search(name)
    return f"{found[1]}_{found[2]}" if found else ""


def class_name(name: str) -> str:
    return name.rpartition(".")[2]


def is_list_kind(name: str, definition: Json) -> bool:
    return name.endswith("List") and "items" in definition.get("properties", {})


class Header:
    """The classes of one group version, each after those that it uses."""

    def __init__(self, package: str, types: Json, resources: dict[str, str]) -> None:
        self.package = package
        self.types = types
        self.resources = resources
        self.includes = {"accessor"}
        self.started: set[str] = set()
        self.classes: list[str] = []

    def add_class(self, name: str) -> None:
        if name in self.started:
            return
        self.started.add(name)
        definition, own = self.types[name], class_name(name)
        macro = "KIND" if "x-kubernetes-group-version-kind" in definition else "TYPE"
        lines = [f"KEELSON_ACCESSOR_{macro}({own})"]
        if name in self.resources:
            lines.append("static const Resource& resource();")
        lines += [self.field_line(*field) for field in sorted(definition["properties"].items())]
        body = "".join(f"  {line}\n" for line in lines)
        self.classes.append(f"struct {own} : Accessor {{\n{body}}};\n")

    def field_line(self, field: str, schema: Json) -> str:
        arguments = f'{method_name(field)}, "{field}"'
        if "items" in schema:
            return f"KEELSON_FIELD({arguments}, List<{self.cpp_type(schema['items'])}>)"
        if scalar := self.scalar(schema):
            return f"KEELSON_FIELD_{scalar[0]}({arguments})"
        if (nested := self.cpp_type(schema)) != "Value":
            return f"KEELSON_FIELD({arguments}, {nested})"
        return f"KEELSON_FIELD_VALUE({arguments})"

    def scalar(self, schema: Json) -> tuple[str, str] | None:
        """A time refers to a definition that is a string. A quantity has no one type."""
        return SCALARS.get(self.types.get(referenced(schema), schema).get("type"))

    def cpp_type(self, schema: Json) -> str:
        if scalar := self.scalar(schema):
            return scalar[1]
        name = referenced(schema)
        if "properties" not in self.types.get(name, {}):
            return "Value"
        package = package_of(name)
        if package != self.package:
            self.includes.add(package)
            return f"{package}::{class_name(name)}"
        self.add_class(name)
        return class_name(name)

    def text(self) -> str:
        namespace = f"keelson::types::{self.package}"
        return (
            f"#pragma once\n\n{include_lines(self.includes)}\n"
            "// clang-format off\n"
            "// NOLINTBEGIN(readability-identifier-naming): a keyword gets a trailing underscore.\n"
            f"namespace {namespace} {{\n\n"
            + "\n".join(self.classes)
            + f"\n}}  // namespace {namespace}\n"
            "// NOLINTEND(readability-identifier-naming)\n"
        )


def include_lines(headers: set[str]) -> str:
    return "".join(f'#include "keelson/types/{header}.h"\n' for header in sorted(headers))


def resource_functions(served: list[GroupVersion]) -> dict[str, str]:
    """The C++ that defines resource(), by the name of the kind's definition."""
    functions = {}
    for each in served:
        group, _, version = each.listing["groupVersion"].rpartition("/")
        for resource in each.resources():
            name = each.definition_name(resource["kind"])
            if package := package_of(name):
                columns = [group, version, resource["name"], resource["kind"]]
                fields = json.dumps([*columns, resource["namespaced"]])[1:-1]
                functions[name] = (
                    f"const Resource& {package}::{class_name(name)}::resource() {{\n"
                    f"  static const Resource resource{{{fields}}};\n"
                    "  return resource;\n}\n"
                )
    return functions


def files(served: list[GroupVersion]) -> dict[str, str]:
    """The text of each file, by its path in the checkout."""
    types = {name: definition for each in served for name, definition in each.types.items()}
    resources = resource_functions(served)
    packages = defaultdict(list)
    for name, definition in sorted(types.items()):
        if package_of(name) and "properties" in definition and not is_list_kind(name, definition):
            packages[package_of(name)].append(name)

    texts = {}
    for package, names in packages.items():
        header = Header(package, types, resources)
        for name in names:
            header.add_class(name)
        texts[f"include/keelson/types/{package}.h"] = header.text()
    texts["src/types/resources.cpp"] = (
        f"{include_lines(set(packages))}\n// clang-format off\nnamespace keelson::types {{\n\n"
        + "\n".join(function for _, function in sorted(resources.items()))
        + "\n}  // namespace keelson::types\n"
    )
    return texts
