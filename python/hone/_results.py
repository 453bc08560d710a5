"""What the measurer has found of a user's candidates."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from hone._errors import NoPlanError


@dataclass(frozen=True)
class Result:
    """`status` is ok, build_failed, run_failed, wrong, crashed, timeout or skipped. `seconds` is None unless ok."""

    configuration: dict[str, Any]
    status: str
    seconds: float | None
    message: str
    build_seconds: float
    samples: list[float] = field(default_factory=list, repr=False)

    @property
    def ok(self) -> bool:
        return self.status == "ok"


def fastest(results: Iterable[Result]) -> Result:
    """Raises NoPlanError, with the first causes, if none is ok."""
    results = list(results)
    if working := [result for result in results if result.ok]:
        return min(working, key=lambda result: result.seconds or 0)
    by_cause = {each.message: each for each in reversed(results)}
    distinct = [each for each in results if by_cause[each.message] is each]
    causes = "".join(f"\n  {each.configuration}: {each.status}: {each.message}" for each in distinct[:3])
    raise NoPlanError(f"none of {len(results)} candidates works{causes}")


class Results(list[Result]):
    """A list that prints as a table."""

    @property
    def fastest(self) -> Result:
        return fastest(self)

    def rows(self) -> list[dict[str, Any]]:
        """The fastest first, for `pandas.DataFrame` or `csv.DictWriter`.

        A row has each knob, and `status`, `seconds` and `message`. Where a knob has such a name, that field gets a `_`.
        """
        knobs = dict.fromkeys(knob for each in self for knob in each.configuration)
        columns = {name + "_" * (name in knobs): name for name in ("status", "seconds", "message")}
        return [
            knobs | each.configuration | {column: getattr(each, name) for column, name in columns.items()}
            for each in sorted(self, key=lambda each: (not each.ok, each.seconds or 0))
        ]

    def _cells(self) -> list[list[str]]:
        rows = self.rows()
        lines = [list(map(str, rows[0]))] if rows else []
        for *knobs, status, seconds, message in (row.values() for row in rows):
            lines.append([*map(str, knobs), status, f"{seconds:.3e}" if seconds else "", message.partition("\n")[0]])
        return lines

    def __str__(self) -> str:
        lines = self._cells()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in line)
            for i, line in enumerate(self._cells())
            for tag in ["td" if i else "th"]
        )
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
