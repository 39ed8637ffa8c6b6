"""Child processes, and what they cost."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

Command = Sequence[str | Path]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keelson"


class RunError(Exception):
    """Something that the run depends on went wrong. The message is for the user."""


def exit_on_signals() -> None:
    """Lets `with` blocks end their processes and remove their files."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


def find_program(*names: str) -> Path:
    """The first of `names` that is installed, looking where the tests do."""
    folders = [os.environ.get("KUBEBUILDER_ASSETS"), str(CACHE / "bin"), os.environ.get("PATH")]
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join(filter(None, folders))):
            return Path(found).absolute()
    raise RunError(f"{names[-1]} is not installed; `make run` and `make bench` install it")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_until(what: str, is_done: Callable[[], object], seconds: float = 300) -> None:
    deadline, pause = time.monotonic() + seconds, 0.002
    while not is_done():
        if time.monotonic() > deadline:
            raise RunError(f"waited {seconds:.0f} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)


class Process:
    """Runs, writing its output to `log`, until its `with` block ends."""

    def __init__(
        self, command: Command, log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self.name = Path(command[0]).name
        self.log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(environment or {})},
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def stop(self) -> int:
        """Sends SIGTERM, and gives the exit code."""
        self._child.terminate()
        wait_until(f"{self.name} to stop", lambda: not self.is_running())
        return self._child.returncode

    def is_running(self) -> bool:
        return self._child.poll() is None

    def check_running(self) -> None:
        if not self.is_running():
            end = self.log.read_text(errors="replace")[-3000:]
            raise RunError(f"{self.name} exited with {self._child.returncode}:\n{end}")

    def wait_until(self, what: str, is_done: Callable[[], object], seconds: float = 300) -> None:
        """Fails at once if the process ends."""
        wait_until(what, lambda: not self.is_running() or is_done(), seconds)
        self.check_running()

    def settle(self) -> None:
        """Waits for half a second under 2% of a core, so that work it put off is counted too."""

        def is_idle() -> bool:
            before = self.cpu_seconds()
            time.sleep(0.5)
            return self.cpu_seconds() - before < 0.01

        self.wait_until(f"{self.name} to be idle", is_idle)

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, finer than the ticks in /proc."""
        self.check_running()
        # What clock_getcpuclockid(3) gives, which Python does not wrap.
        return time.clock_gettime(~self._child.pid << 3 | 2)

    def descriptors(self) -> int:
        self.check_running()
        return len(os.listdir(f"/proc/{self._child.pid}/fd"))

    def resident_mib(self) -> float:
        return self._status_mib("VmRSS")

    def peak_mib(self) -> float:
        return self._status_mib("VmHWM")

    def _status_mib(self, field: str) -> float:
        self.check_running()
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024


@dataclass(frozen=True)
class Finished:
    exit_code: int
    output: str
    errors: str
    cpu_seconds: float
    peak_mib: float


def run_measured(command: Command) -> Finished:
    """Runs a program to its end."""
    with tempfile.TemporaryDirectory() as folder:
        output, errors, peak = (Path(folder, name) for name in ("output", "errors", "peak"))
        # A direct child would count this interpreter's memory as its own peak.
        timed: Command = [find_program("time"), "-qf", "%M", "-o", peak, *command]
        with output.open("wb") as out, errors.open("wb") as err:
            child = subprocess.Popen(timed, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        return Finished(
            child.returncode,
            output.read_text(errors="replace"),
            errors.read_text(errors="replace"),
            usage.ru_utime + usage.ru_stime,
            int(peak.read_text()) / 1024,
        )
