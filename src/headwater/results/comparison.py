"""What `compare` gives."""

from dataclasses import dataclass
from typing import Any

from headwater.model.comparison import Aggregate, ListedRow, Outcome
from headwater.model.phrases import counted
from headwater.results.base import Cells, Records, Result, plain

_STATES = {"match": (0, "B matches A"), "mismatch": (1, "B differs from A"), "unknown": (3, "B may differ from A")}


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    a: str
    b: str
    outcome: Outcome

    arrow_schema = "kind, key strings, columns strings"

    @property
    def matches(self) -> bool:
        return self.outcome.state == "match"

    @property
    def exit_code(self) -> int:
        return _STATES[self.outcome.state][0]

    def to_dict(self) -> dict[str, Any]:
        its = self.outcome
        return {
            "state": its.state,
            "a": {"name": self.a, "rows": its.rows_a},
            "b": {"name": self.b, "rows": its.rows_b},
            "key": list(its.key),
            "time_column": its.time_column,
            "findings": plain(its.findings),
            "periods": plain(its.periods),
            "counts": plain(its.counts),
            "rows": plain(its.listed),
            "examined": its.examined,
            "rows_moved": its.moved,
        }

    def caption(self) -> str:
        its = self.outcome
        by = f", by {' and '.join(its.key)}" if its.key else " in counts and aggregates" * self.matches
        return f"{_STATES[its.state][1]}{by}. {counted(its.moved, 'row')} fetched."

    def cells(self) -> Cells:
        return [
            {
                "state": "mismatch" if each.is_mismatch else "note",
                "finding": f"{each.says} ({each.values})" if each.values else each.says,
            }
            for each in self.outcome.findings
        ]

    def period_cells(self) -> Cells:
        its = self.outcome
        return [
            {
                its.time_column or "period": str(each.start or ("(no time)" if its.time_column else "all")),
                "rows in A": f"{each.rows_a:,}",
                "rows in B": f"{each.rows_b:,}",
                "finding": "; ".join(map(_aggregate, each.aggregates))
                or "checksum of the rows" * (each.rows_a == each.rows_b),
            }
            for each in its.periods
        ]

    def row_cells(self) -> Cells:
        return [
            {"row": row.kind, "key": ", ".join(map(_value, row.key.values())), "finding": _changes(row)}
            for row in self.outcome.listed
        ]

    def records(self) -> Records:
        return [{"kind": r.kind, "key": list(r.key.values()), "columns": list(r.changes)} for r in self.outcome.listed]


def _aggregate(each: Aggregate) -> str:
    return f"{each.measure} of {each.column}" + ("" if each.a is None else f" {each.a:,.12g} -> {each.b:,.12g}")


def _value(text: str | None) -> str:
    return "null" if text is None else text if text and text == text.strip() else repr(text)


def _changes(row: ListedRow) -> str:
    return "; ".join(f"{name} {_value(a)} -> {_value(b)}" for name, (a, b) in row.changes.items())
