"""Runs keelson under the loads that crashed the programs it replaces: `make soak`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from harness.control_plane import control_plane
from harness.process import RunError, exit_on_signals
from soak.soak import HEADING, Soak
from soak.workloads import audit, controller_manager, endpoints, generate, merged, replicate

WORKLOADS: dict[str, Callable[[Soak], None]] = {
    "audit": audit.run,
    "merged": merged.run,
    "endpoints": endpoints.run,
    "replicate": replicate.run,
    "manager": controller_manager.run,
    # Last, since its webhooks outlive it.
    "generate": generate.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=30, help="for each workload")
    parser.add_argument("--keelson", type=Path, default="build/release/keelson", help="its binary")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    if not 1 <= options.seconds <= 86_400:
        parser.error("--seconds must be from 1 to 86400")
    if not options.keelson.is_file():
        parser.error(f"{options.keelson} does not exist; run `make build`")

    exit_on_signals()
    problems = []
    with control_plane() as plane:
        print(HEADING, flush=True)
        for name in filter((options.workloads or WORKLOADS).__contains__, WORKLOADS):
            try:
                WORKLOADS[name](Soak(name, options.keelson.absolute(), options.seconds, plane))
            except RunError as error:
                problems.append(f"Failed: {name}: {error}")
    for problem in problems:
        print(f"\n{problem}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
