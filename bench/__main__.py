"""Measures keelson beside the programs that it replaces. Run it with `make bench`."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from bench.bench import Bench
from bench.programs import (
    controller_manager,
    endpoints,
    fleet,
    images,
    kubelets,
    nodes,
    policy,
    policy_cluster,
    policy_serve,
    proxy,
    replicate,
)
from harness.process import RunError, exit_on_signals, find_program, run_measured

PROGRAMS: dict[str, Callable[[Bench], None]] = {
    "replicate": replicate.run,
    "policy": policy.run,
    "policy-serve": policy_serve.run,
    "policy-cluster": policy_cluster.run,
    "images": images.run,
    "endpoints": endpoints.run,
    "controller-manager": controller_manager.run,
    "nodes": nodes.run,
    "proxy": proxy.run,
    "kubelets": kubelets.run,
    "fleet": fleet.run,
}


def describe(bench: Bench) -> None:
    servers = [find_program("kube-apiserver"), find_program("etcd-current", "etcd")]
    for program in (bench.keelson, *servers):
        print("-", run_measured([program, "--version"]).output.partition("\n")[0])
    print(f"- {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
    if bench.scale != 1:
        print(f"- scale {bench.scale:g}: targets are not judged")


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("programs", nargs="*", help=f"of {', '.join(PROGRAMS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="such as 0.05, for a quick try")
    parser.add_argument("--keelson", type=Path, default="build/release/keelson", help="its binary")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"there is no benchmark of {', '.join(sorted(unknown))}")
    if not 0 < options.scale <= 100:
        parser.error("--scale must be above 0 and at most 100")
    if not options.keelson.is_file():
        parser.error(f"{options.keelson} does not exist; run `make build`")

    exit_on_signals()
    bench = Bench(options.keelson.absolute(), options.scale)
    problems = []
    describe(bench)
    for name in options.programs or PROGRAMS:
        print(f"\n## {name}", flush=True)
        try:
            PROGRAMS[name](bench)
        except RunError as error:
            problems.append(f"Failed: {name}: {error}")
    problems += [f"Missed: {target}" for target in bench.missed]
    for problem in problems:
        print(f"\n{problem}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
