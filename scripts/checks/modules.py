"""A module includes only itself and the public headers of what it USES, directly or not.

No two folders include each other, directly or through others.
"""

import os
import re
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

from checks.project import Project, line_at

PUBLIC = Path("include/keelson")
# It runs every app's controllers in one process.
SIMULATION = Path("tests/simulation")
# It calls parsers wherever they are.
FUZZ = Path("tests/fuzz")
DECLARATION = re.compile(r"^\s*keelson_module\(\s*(\w+)([^)]*)\)", re.MULTILINE)
USES = re.compile(r"\bUSES((?:\s+[a-z]\w*)*)")
INCLUDE = re.compile(r'^#\s*include\s*([<"])([^>"]+)', re.MULTILINE)
HIDDEN_LIBRARY = re.compile(
    r"(boost|nghttp2|openssl|prometheus|protozero|re2)/|(ev|simdjson|yaml|zstd)\.h"
)


@dataclass(frozen=True)
class Module:
    name: str
    folder: Path
    uses: tuple[str, ...]


def home_of(file: Path) -> Path:
    """A public header belongs with its module's sources."""
    return "src" / file.relative_to(PUBLIC) if file.is_relative_to(PUBLIC) else file


def app_of(path: Path) -> str | None:
    return path.parts[1] if path.parts[0] == "apps" else None


class Modules:
    """As the CMakeLists.txt files declare them."""

    def __init__(self, project: Project) -> None:
        self.by_name: dict[str, Module] = {}
        for file in project.files("*/CMakeLists.txt"):
            for name, arguments in DECLARATION.findall(project.read(file)):
                uses = "".join(USES.findall(arguments)).split()
                self.by_name[name] = Module(name, file.parent, tuple(uses))

    def owner(self, file: Path) -> Module | None:
        owners = [m for m in self.by_name.values() if home_of(file).is_relative_to(m.folder)]
        return max(owners, key=lambda module: len(module.folder.parts), default=None)

    def reach(self, module: Module) -> set[str]:
        reached, waiting = set(), [module.name]
        while waiting:
            name = waiting.pop()
            if name not in reached and name in self.by_name:
                reached.add(name)
                waiting += self.by_name[name].uses
        return reached

    def fault(self, file: Path, header: Path) -> str | None:
        """Why `file` may not include the project's `header`."""
        user, used = self.owner(file), self.owner(header)
        is_test = "tests" in file.parts
        if file.is_relative_to(PUBLIC) and not header.is_relative_to(PUBLIC):
            return "a public header includes only public headers"
        if file.is_relative_to(FUZZ):
            return None
        is_declared = user and used and used.name in user.uses
        is_foreign = app_of(header) not in (None, app_of(file))
        if is_foreign and not is_declared and not file.is_relative_to(SIMULATION):
            return f"only the app {app_of(header)}, and a module that USES it, may include this"
        if "tests" in header.parts:
            return None if is_test else "only tests include the headers of tests"
        if used and header.parts[0] == "src" and used != user:
            return f"it is private to the module {used.name}"
        if user and used and not is_test and used.name not in self.reach(user):
            return f"the module {user.name} does not use {used.name}"
        return None


def resolve(project: Project, file: Path, name: str) -> Path | None:
    for folder in (file.parent, Path("include"), Path()):
        if (project.root / folder / name).is_file():
            return Path(os.path.normpath(folder / name))
    return None


class Folders:
    """Which folders each folder includes headers from. A subfolder is a folder of its own."""

    def __init__(self, project: Project) -> None:
        self.included: dict[Path, set[Path]] = defaultdict(set)
        # A cycle may pass through files that were not chosen.
        for file in project.files("*.cpp", "*.h"):
            for include in INCLUDE.finditer(project.read(file)):
                if header := resolve(project, file, include[2]):
                    self.included[file.parent].add(header.parent)

    def fault(self, file: Path, header: Path) -> str | None:
        """The shortest cycle of folders that this include is a part of."""
        if file.parent == header.parent:
            return None
        reached, waiting = {header.parent}, deque([[file.parent, header.parent]])
        while waiting:
            route = waiting.popleft()
            if route[-1] == file.parent:
                return "these folders include each other: " + " -> ".join(map(str, route))
            for folder in sorted(self.included[route[-1]] - reached):
                reached.add(folder)
                waiting.append([*route, folder])
        return None


def check(project: Project) -> list[str]:
    modules, folders = Modules(project), Folders(project)
    findings = []
    for file in project.chosen_cpp():
        text = project.read(file)
        for include in INCLUDE.finditer(text):
            name, fault = include[2], None
            if header := resolve(project, file, name):
                fault = modules.fault(file, header) or folders.fault(file, header)
            elif file.is_relative_to(PUBLIC) and HIDDEN_LIBRARY.match(name):
                fault = "public headers hide this library"
            if fault:
                findings.append(f"{file}:{line_at(text, include.start())}: {name}: {fault}")
    return findings
