"""What a program's benchmarks are given."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bench.report import Row, table
from harness.process import RunError


@dataclass
class Bench:
    keelson: Path
    # Targets hold at 1, so they are judged only there.
    scale: float
    missed: list[str] = field(default_factory=list)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def peer(self, name: str) -> Path | None:
        """The binary that KEELSON_PEER_<name> names. Without one, it says so."""
        variable = f"KEELSON_PEER_{name}"
        path = os.environ.get(variable)
        if not path:
            print(f"\nSkipped a peer: {variable} is not set.", flush=True)
            return None
        if not (os.path.isfile(path) and os.access(path, os.X_OK)):
            raise RunError(f"{variable} is {path}, which is not a program")
        return Path(path).absolute()

    def report(self, work: str, rows: list[Row]) -> None:
        judged = self.scale == 1
        print(f"\n### {work}\n\n{table(rows, judged)}", flush=True)
        if judged:
            self.missed += [f"{work}: {row.measure}" for row in rows if row.verdict() == "MISSED"]
