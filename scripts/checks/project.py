"""The files to check, and how to run a tool on them."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keelson"

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | R"([^(\s]*)\(.*?\)\1" | "(?:\\.|[^"\\\n])*"
        | \b\d[\w']* | '(?:\\.|[^'\\\n])+'""",
    re.DOTALL | re.VERBOSE,
)


def code_only(text: str) -> str:
    """C++ with its comments and literals blanked, and everything else where it was."""
    return COMMENT_OR_LITERAL.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


class Project:
    """A checkout, narrowed to `paths` if there are any. All paths start at its root."""

    def __init__(self, root: Path, paths: Sequence[Path] = ()) -> None:
        self.root = root
        self.paths = paths

    def files(self, *patterns: str) -> list[Path]:
        """Those that git does not ignore."""
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
        listed = subprocess.check_output(command, cwd=self.root, text=True).split("\0")
        return sorted({Path(name) for name in listed if (self.root / name).is_file()})

    def chosen(self, *patterns: str) -> list[Path]:
        within = self.paths or [Path()]
        return [file for file in self.files(*patterns) if any(map(file.is_relative_to, within))]

    def chosen_cpp(self) -> list[Path]:
        return self.chosen("*.cpp", "*.h")

    def read(self, file: Path) -> str:
        return (self.root / file).read_text(encoding="utf-8", errors="replace")

    def run(self, *command: str | Path, folder: Path = Path()) -> list[str]:
        """Nothing if the command succeeds, or else what it printed."""
        done = subprocess.run(
            command,
            cwd=self.root / folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode == 0:
            return []
        return [done.stdout.rstrip() or f"{command[0]} exited with {done.returncode}"]
