"""What a workload is given: it runs keelson, drives it and judges what it cost."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median

from harness.api import RefusalError, answers
from harness.control_plane import ControlPlane
from harness.process import Process, RunError, free_port

# One operation. Each runs over and over on a thread of its own.
Actor = Callable[[Random], object]

HEADING = (
    "| Workload  | Seconds | Operations | Errors | CPU, s | Memory, MiB      | Descriptors |\n"
    "| --------- | ------- | ---------- | ------ | ------ | ---------------- | ----------- |"
)
SANITIZER_REPORT = re.compile(r"^.*(\w+Sanitizer|runtime error:)", re.MULTILINE)
SAMPLES = 40
# Until then the proxy is still filling its two minutes of history in the second quarter.
SECONDS_TO_JUDGE_MEMORY = 480


@contextmanager
def tolerating(*statuses: int) -> Iterator[None]:
    """For the answers that two actors may cause each other, such as 404."""
    try:
        yield
    except RefusalError as refusal:
        if refusal.status not in statuses:
            raise


def early_and_late(samples: Sequence[float]) -> tuple[float, float]:
    """Medians of the second quarter and of the last."""
    quarter = len(samples) // 4
    return median(samples[quarter : 2 * quarter]), median(samples[-quarter:])


class Soak:
    def __init__(self, name: str, keelson: Path, seconds: float, plane: ControlPlane) -> None:
        self.keelson = keelson
        self.plane = plane
        self._name = name
        self._seconds = seconds
        self._faults: list[str] = []

    @contextmanager
    def running(self, *arguments: str) -> Iterator[Process]:
        """Once the block ends it must stop cleanly, which is when leaks are reported."""
        port = free_port()
        command = [str(self.keelson), *arguments, f"--status-addr=127.0.0.1:{port}"]
        with self.plane.start(command) as process:
            process.wait_until("keelson to be ready", lambda: answers(port, "/readyz"))
            try:
                yield process
            except RunError as error:
                self._faults.append(str(error))
            code = process.stop()
        log = process.log.read_text(errors="replace")
        if report := SANITIZER_REPORT.search(log):
            self._faults.append(log[report.start() :][:8000])
        elif code != 0 or self._faults:
            self._faults.append(f"keelson exited with {code}, and its log ends:\n{log[-2000:]}")
        if self._faults:
            raise RunError("\n".join(self._faults))

    def drive(self, process: Process, *actors: Actor) -> None:
        """Runs the actors without pause for the chosen time, and prints a row of the table."""
        stop = threading.Event()
        errors: list[str] = []

        def repeat(seed: int, actor: Actor) -> int:
            chance, count = Random(seed), 0
            while not stop.is_set():
                try:
                    actor(chance)
                    count += 1
                except RunError as error:
                    errors.append(str(error))
                    stop.wait(0.1)
            return count

        memory, descriptors = [], []
        with ThreadPoolExecutor(len(actors)) as pool:
            try:
                counts = pool.map(repeat, range(len(actors)), actors)
                for _ in range(SAMPLES):
                    time.sleep(self._seconds / SAMPLES)
                    memory.append(process.resident_mib())
                    descriptors.append(process.descriptors())
            finally:
                stop.set()
        mib, files = early_and_late(memory), early_and_late(descriptors)
        print(
            f"| {self._name:9} | {self._seconds:7g} | {sum(counts):10,} | {len(errors):6} "
            f"| {process.cpu_seconds():6.1f} | {mib[0]:6.1f} to {mib[1]:6.1f} "
            f"| {files[0]:3.0f} to {files[1]:4.0f} |",
            flush=True,
        )
        self._faults += errors[:3]
        if files[1] > files[0] + len(actors):
            self._faults.append("its descriptors grew")
        if self._can_judge_memory() and mib[1] > mib[0] * 1.1 + 2:
            self._faults.append("its memory grew")

    def expect(self, process: Process, found: Callable[[], object], wanted: object) -> None:
        """Waits for the end state."""
        try:
            process.wait_until("the end state", lambda: found() == wanted, 120)
        except RunError as error:
            raise RunError(f"{error}\nwanted {wanted}\nfound  {found()}") from error

    def _can_judge_memory(self) -> bool:
        # Sanitizers hold on to what was freed.
        is_sanitized = re.search(rb"__[at]san_init", self.keelson.read_bytes())
        return self._seconds >= SECONDS_TO_JUDGE_MEMORY and not is_sanitized
