"""Shows keelson's programs on a throwaway control plane. Run it with `make run`."""

import argparse
import shlex
import signal
import sys
from pathlib import Path

from harness.control_plane import control_plane
from harness.process import RunError, exit_on_signals
from tour.stops import controller_manager, endpoints, policy_serve, proxy, replicate
from tour.tour import Tour, show

STOPS = [
    controller_manager.visit,
    replicate.visit,
    policy_serve.visit,
    endpoints.visit,
    proxy.visit,
]


def invite(tour: Tour) -> None:
    tour.say("To try it yourself, run this in another terminal:")
    folders = ":".join(str(program.parent) for program in tour.programs.values())
    show(f"export KUBECONFIG={shlex.quote(str(tour.plane.kubeconfig))}")
    show(f'export PATH={shlex.quote(folders)}:"$PATH"')
    for name, process in tour.running.items():
        show(f"tail {shlex.quote(str(process.log))}  # the log of {name}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tour", description=__doc__)
    parser.add_argument("--keelson", type=Path, default="build/release/keelson", help="its binary")
    keelson = parser.parse_args().keelson
    if not keelson.is_file():
        parser.error(f"{keelson} does not exist; run `make build`")

    exit_on_signals()
    print("Starting a throwaway etcd and kube-apiserver on loopback.", flush=True)
    with control_plane() as plane:
        tour = Tour(plane, keelson.absolute())
        for visit in STOPS:
            visit(tour)
        invite(tour)
        if sys.stdin.isatty() and sys.stdout.isatty():
            signal.signal(signal.SIGINT, lambda *_: sys.exit())
            tour.say("Ctrl-C stops everything and removes the cluster.")
            signal.pause()
        tour.say("There is no terminal, so the tour ends here and removes the cluster.")


if __name__ == "__main__":
    try:
        main()
    except RunError as error:
        sys.exit(f"tour: {error}")
