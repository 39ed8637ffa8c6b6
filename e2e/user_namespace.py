"""Runs a command as the root of a user namespace, which is nobody in particular on the host."""

import ctypes
import getpass
import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.network import NEW_USER
from harness.process import RunError

IDS = 65536
# What root's namespace is mapped to: far above the ranges that useradd gives to users.
UNUSED_IDS = 1_900_000_000
SET_PARENT_DEATH_SIGNAL = 1
# When the first process of a PID namespace ends, the kernel ends all the others.
CONTAIN = ["unshare", "-mnuip", "--fork", "--kill-child", "--mount-proc"]


class NotAllowedError(RunError):
    """This machine gives this user no user namespace."""


def map_ids(pid: int) -> None:
    for kind in ("uid", "gid"):
        if os.geteuid() == 0:
            Path(f"/proc/{pid}/{kind}_map").write_text(f"0 {UNUSED_IDS} {IDS}")
            continue
        ranges = [line.split(":") for line in Path(f"/etc/sub{kind}").read_text().split()]
        starts = [start for user, start, _ in ranges if user == getpass.getuser()]
        if not starts:
            raise OSError(f"/etc/sub{kind} has no range for {getpass.getuser()}")
        subprocess.run([f"new{kind}map", str(pid), "0", starts[0], str(IDS)], check=True)


def run_unprivileged(command: list[str], folder: Path, environment: Mapping[str, str]) -> int:
    """It also gets mounts, processes and a network of its own. Gives its exit code."""
    libc = ctypes.CDLL(None, use_errno=True)
    # The child stops twice: for its IDs to be mapped, and once it has shown that they work.
    if (pid := os.fork()) == 0:
        try:
            if libc.unshare(NEW_USER) == 0:
                os.kill(os.getpid(), signal.SIGSTOP)
                os.setgroups([])
                os.setresgid(0, 0, 0)
                os.setresuid(0, 0, 0)
                libc.prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
                os.chdir(folder)
                subprocess.run([*CONTAIN, "true"], env=environment, check=True)
                os.kill(os.getpid(), signal.SIGSTOP)
                os.execvpe(CONTAIN[0], [*CONTAIN, *command], environment)
        finally:
            os._exit(1)

    def has_stopped() -> bool:
        seen = os.waitid(os.P_PID, pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        return seen is not None and seen.si_code == os.CLD_STOPPED

    try:
        try:
            if not has_stopped():
                raise OSError("the kernel refused it")
            map_ids(pid)
            os.kill(pid, signal.SIGCONT)
            if not has_stopped():
                raise OSError("it may not have mounts and a network of its own")
        except (OSError, subprocess.CalledProcessError) as error:
            raise NotAllowedError(f"there is no user namespace to run in: {error}") from error
        os.kill(pid, signal.SIGCONT)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        raise
