"""Figures beside their peer's and their target, as Markdown tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One figure, of which less is better."""

    measure: str
    keelson: float
    # None when there is no peer, or it was skipped.
    peer: float | None = None
    # The target, if any: against the peer, or by itself.
    times_less: float | None = None
    at_most: float | None = None
    at_most_times: float | None = None

    def target(self) -> str:
        if self.at_most_times is not None:
            return f"at most {self.at_most_times:g} times as much"
        if self.times_less is not None:
            return "no more" if self.times_less == 1 else f"{self.times_less:g} times less"
        return "" if self.at_most is None else f"at most {self.at_most:g}"

    def verdict(self) -> str:
        limit = self.at_most
        times_less = 1 / self.at_most_times if self.at_most_times else self.times_less
        if times_less is not None:
            if self.peer is None:
                return "skipped"
            limit = self.peer / times_less
        if limit is None:
            return ""
        return "met" if self.keelson <= limit else "MISSED"


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(rows: list[Row], with_verdicts: bool) -> str:
    lines = [["Measure", "Peer", "keelson", "Peer / keelson", "Target", "Verdict"]]
    for row in rows:
        ratio = row.peer / row.keelson if row.peer is not None and row.keelson > 0 else None
        figures = map(figure, (row.peer, row.keelson, ratio))
        lines.append([row.measure, *figures, row.target(), row.verdict() if with_verdicts else ""])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
