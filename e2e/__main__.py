"""Runs keelson in a one-node cluster, inside a user namespace that cannot change this machine."""

import argparse
import sys
import tempfile
from pathlib import Path

from e2e import files
from e2e.user_namespace import NotAllowedError, run_unprivileged
from harness.process import RunError, exit_on_signals


def main() -> int:
    parser = argparse.ArgumentParser(prog="make e2e", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--required", action="store_true", help="fail where it would skip")
    parser.add_argument("scenario", nargs="?", choices=["install", "upgrade"], default="install")
    arguments = parser.parse_args()
    exit_on_signals()
    try:
        run_unprivileged(["true"], Path("/"), {"PATH": "/usr/bin:/bin"})
    except NotAllowedError as error:
        print(f"e2e: {'FAILED' if arguments.required else 'SKIPPED'}: {error}", file=sys.stderr)
        return 1 if arguments.required else 0

    with tempfile.TemporaryDirectory(prefix="keelson-e2e-") as folder:
        home = Path(folder)
        files.add_node(home)
        files.add_keelson(home, arguments.build)
        if arguments.scenario == "upgrade":
            files.add_last_release(home, arguments.build)
        files.open_to_all(home)
        path = f"{home}/bin:{home}/keelson/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        command = ["python3", "-uBm", "e2e.machine", arguments.scenario]
        return run_unprivileged(command, home, {"PATH": path, "HOME": "/var/lib"})


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RunError as error:
        sys.exit(f"e2e: {error}")
