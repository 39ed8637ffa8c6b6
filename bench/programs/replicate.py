"""keelson replicate beside kubernetes-replicator.

KEELSON_PEER_REPLICATOR is the peer as released, and KEELSON_PEER_REPLICATOR_FAST is the peer with
its limit of 5 requests a second lifted.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from bench.bench import Bench
from bench.report import Row
from harness.api import Api, Json, answers, for_all
from harness.control_plane import ControlPlane, control_plane
from harness.objects import NAMESPACES, SECRETS, encoded
from harness.process import Command, Process, free_port, wait_until

LIFETIME_SECONDS = 10
NAMESPACES_A_SECOND = 10


class Source:
    """A Secret, and the namespaces in which each of its values has been seen."""

    def __init__(self, api: Api, name: str) -> None:
        self._api = api
        self._name = name
        self._seen: dict[str, set[str]] = defaultdict(set)
        self._value = ""

    def create(self, pattern: str) -> None:
        annotations = {"replicator.v1.mittwald.de/replicate-to": pattern}
        metadata = {"name": self._name, "annotations": annotations}
        self._api.create(SECRETS, {"metadata": metadata, "data": self._new_data()})

    def update(self) -> None:
        self._api.patch(f"{SECRETS}/{self._name}", {"data": self._new_data()})

    def missing(self, namespaces: set[str]) -> int:
        return len(namespaces - self._seen[self._value])

    def wait_for(self, process: Process, namespaces: set[str]) -> None:
        process.wait_until(f"{process.name} to replicate", lambda: not self.missing(namespaces))

    @contextmanager
    def watched(self) -> Iterator["Source"]:
        def note(_: str, secret: Json) -> None:
            self._seen[secret["data"]["value"]].add(secret["metadata"]["namespace"])

        with self._api.watch(f"/api/v1/secrets?fieldSelector=metadata.name={self._name}", note):
            yield self

    def _new_data(self) -> Json:
        self._value = encoded(os.urandom(1024))
        return {"value": self._value}


def start(plane: ControlPlane, program: Command) -> Process:
    port = free_port()
    process = plane.start(
        [*program, f"-kubeconfig={plane.kubeconfig}", f"-status-addr=127.0.0.1:{port}"]
    )
    process.wait_until(f"{process.name} to be ready", lambda: answers(port, "/readyz"))
    process.settle()
    return process


def create_namespaces(plane: ControlPlane, prefix: str, count: int) -> set[str]:
    names = {f"{prefix}-{i}" for i in range(count)}
    for_all(plane.api.create_namespace, names)
    return names


def cold_start(bench: Bench, keelson: Command, peer: Command | None) -> None:
    count = bench.scaled(10_000)
    with control_plane() as plane:

        def stock(i: int) -> None:
            data = {"value": encoded(os.urandom(20 * 1024))}
            plane.api.request("POST", SECRETS, {"metadata": {"name": f"other-{i}"}, "data": data})

        def measure(program: Command) -> tuple[float, float]:
            with start(plane, program) as process:
                return process.peak_mib(), process.cpu_seconds()

        for_all(stock, range(count))
        ours, theirs = measure(keelson), measure(peer) if peer else (None, None)
    rows = [
        Row("Peak memory, MiB", ours[0], theirs[0], times_less=30),
        Row("CPU, s", ours[1], theirs[1], times_less=5),
    ]
    bench.report(f"Cold start beside {count:,} unrelated 20 KiB Secrets", rows)


def fan_out(bench: Bench, keelson: Command, peer: Command | None) -> None:
    count = bench.scaled(500)

    def measure(program: Command) -> tuple[float, float, float, float]:
        with control_plane() as plane, Source(plane.api, "shared").watched() as source:
            namespaces = create_namespaces(plane, "team", count)
            process = start(plane, program)
            cpu, started = process.cpu_seconds(), time.monotonic()
            source.create("team-.*")
            source.wait_for(process, namespaces)
            source.update()
            source.wait_for(process, namespaces)
            seconds = time.monotonic() - started
            process.settle()
            cpu = process.cpu_seconds() - cpu
            # Two of the writes are the source's own.
            writes = plane.api.count_writes("secrets") - 2
            return cpu, writes, plane.api.count_requests("secrets", "GET"), seconds

    ours, theirs = measure(keelson), measure(peer) if peer else (None,) * 4
    rows = [
        Row("CPU, s", ours[0], theirs[0], times_less=3),
        Row("Writes", ours[1], theirs[1], times_less=1),
        Row("GET requests", ours[2], theirs[2]),
        Row("Time, s", ours[3], theirs[3], times_less=1),
    ]
    bench.report(f"One Secret to {count:,} namespaces, then an update", rows)


def pass_through(plane: ControlPlane, names: list[str]) -> None:
    """Creates namespaces at a steady rate, and deletes each when its lifetime is over."""
    births = [(i / NAMESPACES_A_SECOND, True, name) for i, name in enumerate(names)]
    deaths = [(at + LIFETIME_SECONDS, False, name) for at, _, name in births]
    started = time.monotonic()
    for at, is_birth, name in sorted(births + deaths):
        time.sleep(max(0, started + at - time.monotonic()))
        if is_birth:
            plane.api.create_namespace(name)
        else:
            plane.api.delete(f"{NAMESPACES}/{name}")
    terminating = f"{NAMESPACES}?fieldSelector=status.phase=Terminating&limit=1"
    wait_until("the namespaces to go", lambda: not plane.api.get(terminating)["items"], 900)


def churn(bench: Bench, keelson: Command, peer: Command | None) -> None:
    count = bench.scaled(250)

    def measure(program: Command, waves: int) -> tuple[int, bool, list[float]]:
        """The most missed in a wave, whether it crashed, and its memory after each wave."""
        missed, memory = [], []
        with control_plane() as plane, Source(plane.api, "shared").watched() as source:
            plane.start_controllers("namespace")
            lasting = create_namespaces(plane, "lasting", count)
            process = start(plane, program)
            source.create("*")
            source.wait_for(process, lasting)
            for wave in range(waves):
                names = [f"brief-{wave}-{i}" for i in range(count)]
                pass_through(plane, names)
                missed.append(source.missing(set(names)))
                if process.is_running():
                    memory.append(process.resident_mib())
            return max(missed), not process.is_running(), memory

    ours, theirs = measure(keelson, 3), measure(peer, 1) if peer else (None, None, [])
    rows = [
        Row("Missed in a wave", ours[0], theirs[0], at_most=0),
        Row("Crashes", ours[1], theirs[1], at_most=0),
    ]
    if memory := ours[2]:
        rows += [
            Row("Memory after one wave, MiB", memory[0], next(iter(theirs[2]), None)),
            Row("Memory after three waves / after one", memory[-1] / memory[0], at_most=1.1),
        ]
    work = f"{count} lasting namespaces, and waves of {count} that live {LIFETIME_SECONDS} s"
    bench.report(f"{work} (the peer as released)", rows)


def one_more_namespace(bench: Bench, keelson: Command, peer: Command | None) -> None:
    few, many, added = bench.scaled(500), bench.scaled(5_000), bench.scaled(100)

    def measure(program: Command, count: int) -> float:
        with control_plane() as plane, Source(plane.api, "shared").watched() as source:
            namespaces = create_namespaces(plane, "team", count)
            process = start(plane, program)
            source.create("team-.*")
            source.wait_for(process, namespaces)
            process.settle()
            cpu = process.cpu_seconds()
            # One at a time, so that no pass over the others can serve several.
            for i in range(added):
                plane.api.create_namespace(f"team-new-{i}")
                source.wait_for(process, {f"team-new-{i}"})
            process.settle()
            return (process.cpu_seconds() - cpu) * 1000 / added

    def costs(program: Command) -> tuple[float, float, float]:
        among_few, among_many = measure(program, few), measure(program, many)
        return among_few, among_many, among_many / among_few

    ours, theirs = costs(keelson), costs(peer) if peer else (None,) * 3
    rows = [
        Row(f"CPU among {few:,}, ms", ours[0], theirs[0]),
        Row(f"CPU among {many:,}, ms", ours[1], theirs[1]),
        Row("The second / the first", ours[2], theirs[2], at_most=1.25),
    ]
    bench.report("One new namespace", rows)


def run(bench: Bench) -> None:
    keelson: Command = [bench.keelson, "replicate"]
    released, fast = bench.peer("REPLICATOR"), bench.peer("REPLICATOR_FAST")
    cold_start(bench, keelson, [fast] if fast else None)
    fan_out(bench, keelson, [fast] if fast else None)
    churn(bench, keelson, [released] if released else None)
    one_more_namespace(bench, keelson, [fast] if fast else None)
