"""clang-tidy, on each target as one file. A target that passed is skipped until it changes."""

import hashlib
import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from checks.modules import home_of
from checks.project import CACHE, Project

TIDY = "clang-tidy-19"
BUILD = Path("build/lint")
PASSED = CACHE / "tidy"
FINDING = re.compile(r"^(?=\S+:\d+:\d+: (?:error|warning): )", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """What the compiler is given, and the project's sources in it."""

    file: Path
    compiler: list[str]
    sources: list[Path]


def read_units(project: Project) -> list[Unit]:
    units = []
    for entry in json.loads(project.read(BUILD / "compile_commands.json")):
        file = Path(os.path.relpath(entry["file"], project.root))
        words = shlex.split(entry["command"])
        if file.is_relative_to(BUILD / "unity"):
            sources = [Path(name) for name in re.findall(r'"(.*)"', project.read(file))]
        else:
            sources = [] if file.is_relative_to(BUILD) else [file]
        units.append(Unit(file, words[: words.index("-o")], sources))
    return units


def fingerprint(project: Project, unit: Unit, settings: str) -> str:
    """Of everything that the verdict depends on. It is the same in every checkout."""
    digest = hashlib.sha256(settings.encode())
    digest.update(" ".join(unit.compiler).replace(str(project.root), "").encode())
    command = [*unit.compiler, "-M", "-MG", str(unit.file)]
    rule = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=False)
    for name in shlex.split(rule.stdout.replace("\\\n", ""))[1:]:
        file = project.root / name
        digest.update(hashlib.sha256(file.read_bytes() if file.is_file() else b"missing").digest())
    digest.update(rule.stderr.encode())
    return digest.hexdigest()


def check_unit(project: Project, unit: Unit, settings: str) -> list[str]:
    mark = PASSED / fingerprint(project, unit, settings)
    if mark.exists():
        return []
    output = project.run(TIDY, "--quiet", "-p", BUILD, "--config-file=.clang-tidy", unit.file)
    # A file that was saved meanwhile may not be the one that passed.
    if not output and mark.name == fingerprint(project, unit, settings):
        PASSED.mkdir(parents=True, exist_ok=True)
        mark.touch()
    return [
        part.replace(f"{project.root}/", "").rstrip()
        for text in output
        for part in FINDING.split(text)[1:] or [text]
    ]


def check(project: Project) -> list[str]:
    chosen = project.chosen_cpp()
    if not chosen:
        return []
    options = ["UNITY=ON", "PRECOMPILE_HEADERS=OFF", "WARNINGS_AS_ERRORS=OFF"]
    defines = [f"-DKEELSON_{option}" for option in options]
    if failure := project.run("cmake", "--preset=release", "-B", BUILD, *defines):
        return failure
    folders = {home_of(file).parent for file in chosen}
    units = [u for u in read_units(project) if any(s.parent in folders for s in u.sources)]
    # The largest go first, so that no core is left waiting for one at the end.
    units.sort(key=lambda unit: -sum((project.root / s).stat().st_size for s in unit.sources))
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    settings = version + project.read(Path(".clang-tidy"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda unit: check_unit(project, unit, settings), units)
        # Every target that includes a header reports its faults.
        return list(dict.fromkeys(finding for result in results for finding in result))
