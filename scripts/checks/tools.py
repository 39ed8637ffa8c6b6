"""Checks that are one call of another tool."""

import shutil
from pathlib import Path

from checks.project import CACHE, Project

PYTHON_TOOLS = CACHE / "python/bin"


def run_on(project: Project, files: list[Path], *command: str | Path) -> list[str]:
    return project.run(*command, *files) if files else []


def clang_format(project: Project) -> list[str]:
    return run_on(project, project.chosen_cpp(), "clang-format-19", "--dry-run", "--Werror")


def shellcheck(project: Project) -> list[str]:
    return run_on(project, project.chosen("*.sh", ".ci/run"), "shellcheck", "--external-sources")


def ruff(project: Project) -> list[str]:
    files = project.chosen("*.py")
    return [
        *run_on(project, files, PYTHON_TOOLS / "ruff", "check", "--output-format=concise"),
        *run_on(project, files, PYTHON_TOOLS / "ruff", "format", "--diff"),
    ]


def mypy(project: Project) -> list[str]:
    return run_on(project, project.chosen("*.py"), PYTHON_TOOLS / "mypy")


def go(project: Project) -> list[str]:
    files = project.chosen("*.go")
    if files and not shutil.which("go"):
        print("go: skipped, because Go is not installed")
        return []
    findings = run_on(project, files, "sh", "-c", '! gofmt -d "$@" | grep .', "gofmt")
    for folder in sorted({file.parent for file in files}):
        findings += project.run("go", "vet", ".", folder=folder)
    return findings
