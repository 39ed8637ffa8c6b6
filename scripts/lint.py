#!/usr/bin/env python3
"""Checks the code. `scripts/setup.sh lint` installs the tools that it runs."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

from checks import modules, ownership, tidy, tools
from checks.project import Project

CHECKS: dict[str, Callable[[Project], list[str]]] = {
    "format": tools.clang_format,
    "modules": modules.check,
    "ownership": ownership.check,
    "shellcheck": tools.shellcheck,
    "ruff": tools.ruff,
    "mypy": tools.mypy,
    "go": tools.go,
    "tidy": tidy.check,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    parser.add_argument("--only", action="append", choices=CHECKS, help="run this check")
    parser.add_argument("--skip", action="append", choices=CHECKS, default=[], help="leave it out")
    options = parser.parse_args()
    root = Path(__file__).resolve().parent.parent
    for path in options.paths:
        if not path.exists() or not path.resolve().is_relative_to(root):
            parser.error(f"{path} is not a file or folder of this project")
    project = Project(root, [path.resolve().relative_to(root) for path in options.paths])

    failed = []
    for name in options.only or CHECKS:
        if name in options.skip:
            continue
        started = time.monotonic()
        try:
            findings = CHECKS[name](project)
        except FileNotFoundError as error:
            findings = [f"{error.filename} is missing; run `scripts/setup.sh build lint`"]
        verdict = f"{name}: {'FAILED' if findings else 'ok'} ({time.monotonic() - started:.0f} s)"
        print(*findings, verdict, sep="\n", flush=True)
        if findings:
            failed.append(name)
    if failed:
        print("These checks failed:", ", ".join(failed))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
