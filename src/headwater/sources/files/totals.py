"""Tells a totals row from a last row that only begins with such a word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headwater.sources.embedded import Connection
from headwater.sources.files.cells import NUMBER

_TOTAL = re.compile(r"((grand )?totals?|totale|sum|summe|gesamt|итого|合计|合計):?", re.IGNORECASE)
_ROUNDING = 0.001  # the most that the rounding of the rows may move their sum, as a share of it
_MARKS = ".,"  # either may be the decimal one


@dataclass(frozen=True)
class _Column:
    total: float
    count: int


def total_label(cells: Sequence[str | None]) -> int | None:
    """The place of the word in a row that is "Total" and then numbers."""
    given = [(place, cell) for place, cell in enumerate(cells) if cell]
    if len(given) > 1 and _TOTAL.fullmatch(given[0][1]) and all(NUMBER.fullmatch(cell) for _, cell in given[1:]):
        return given[0][0]
    return None


def adds_up(connection: Connection, above: str, slots: Sequence[str], cells: Sequence[str | None]) -> bool:
    """Whether a labelled row's numbers come from the rows `above`, a FROM item with these columns.

    Most must be sums, or else some must be and the others means or counts. A single one may be the count of rows.
    """
    numbers = {place: cell for place, cell in enumerate(cells) if cell and NUMBER.fullmatch(cell)}
    for mark in _MARKS:
        listed = ", ".join(f"coalesce(sum({_parsed(slot, mark)}), 0), count({slot})" for slot in slots)
        ((rows, *found),) = connection.execute(f"SELECT count(*), {listed} FROM {above}").fetchall()
        columns = list(map(_Column, found[::2], found[1::2]))
        # A row with too few fields has its numbers under the wrong columns.
        bare = [column for column, cell in zip(columns, cells, strict=True) if not cell]
        sums = [
            place for place, cell in numbers.items() if any(_is_sum(cell, mark, c) for c in (columns[place], *bare))
        ]
        others = (
            _is_mean_or_count(cell, mark, columns[place], rows) for place, cell in numbers.items() if place not in sums
        )
        if 2 * len(sums) > len(numbers) or (all(others) and (sums or list(numbers.values()) == [str(rows)])):
            return True
    return False


def _parsed(slot: str, mark: str) -> str:
    digits = f"replace(regexp_replace({slot}, '[^0-9eE{mark}+-]', '', 'g'), ',', '.')"
    return f"TRY_CAST({digits} AS DOUBLE) * CASE WHEN prefix({slot}, '(') THEN -1 ELSE 1 END"


def _is_sum(cell: str, mark: str, column: _Column) -> bool:
    return bool(column.total) and _is_near(cell, mark, column.total, column.count)


def _is_mean_or_count(cell: str, mark: str, column: _Column, rows: int) -> bool:
    return cell == str(rows) or _is_near(cell, mark, column.total / max(column.count, 1), 1)


def _is_near(cell: str, mark: str, value: float, terms: int) -> bool:
    """To the cell's own last digit, with room for the rounding of each term where it has decimals."""
    digits = re.sub(f"[^0-9eE{mark}+-]", "", cell).replace(",", ".")
    try:
        number = float(digits) * (-1 if cell.startswith("(") else 1)
    except ValueError:
        return False
    decimals = len(digits.partition(".")[2])
    half = 0.5 * 10.0**-decimals
    return abs(number - value) <= half + min(half * terms * bool(decimals), _ROUNDING * abs(value)) + 1e-12 * abs(value)
