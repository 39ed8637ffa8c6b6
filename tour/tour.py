"""What a stop is given. It shows each command as a user would type it, and then runs it."""

import os
import shlex
import subprocess
import textwrap
from pathlib import Path

from harness.api import answers
from harness.control_plane import ControlPlane
from harness.process import Process, RunError, find_program, free_port, wait_until


def show(text: str) -> None:
    if text.strip():
        print(textwrap.indent(text.rstrip(), "    "), flush=True)


class Tour:
    def __init__(self, plane: ControlPlane, keelson: Path) -> None:
        self.plane = plane
        self.programs = {"keelson": keelson, "kubectl": find_program("kubectl")}
        self.running: dict[str, Process] = {}

    def say(self, text: str) -> None:
        print(f"\n{textwrap.fill(text, 100)}\n", flush=True)

    def start(self, line: str) -> None:
        """Starts a program such as "keelson replicate" for good, and waits until it is ready."""
        show(f"$ {line} &")
        port = free_port()
        process = self.plane.start([*self._command(line), f"--status-addr=127.0.0.1:{port}"])
        process.wait_until(f"`{line}` to be ready", lambda: answers(port, "/readyz"))
        self.running[line.partition(" -")[0]] = process

    def run(self, line: str, stdin: str = "", shown: str = "") -> None:
        """Runs kubectl or keelson, which must succeed. `shown` stands for it and its input."""
        done = self._execute(line, stdin)
        self._show(shown or line, "" if shown else stdin, done.stdout)
        if done.returncode != 0:
            raise RunError(f"`{line}` exited with {done.returncode}")

    def expect(self, line: str, *texts: str, stdin: str = "") -> None:
        """Repeats a command until it prints all of `texts`, whether it succeeds or not."""
        output = ""

        def is_printed() -> bool:
            nonlocal output
            for process in self.running.values():
                process.check_running()
            output = self._execute(line, stdin).stdout
            return all(text in output for text in texts)

        try:
            wait_until(f"`{line}` to print {', '.join(texts)}", is_printed, 120)
        finally:
            self._show(line, stdin, output)

    def _command(self, line: str) -> list[str]:
        program, *arguments = shlex.split(line.replace("\\\n", ""))
        return [str(self.programs[program]), *arguments]

    def _execute(self, line: str, stdin: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self._command(line),
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | self.plane.environment(),
            text=True,
            check=False,
        )

    def _show(self, line: str, stdin: str, output: str) -> None:
        show(f"$ {line} <<EOF\n{stdin.strip()}\nEOF" if stdin else f"$ {line}")
        show(output)
