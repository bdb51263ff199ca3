"""Whether a file's first row names the columns or is data, as far as that file alone can tell."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

from headwater.model.data_names import is_column_name, is_personal, pattern_of, person_in
from headwater.model.privacy import is_private, is_private_value
from headwater.sources.files.cells import is_missing, names_values, shape, values_at
from headwater.sources.files.dates import YEAR

_AS_IN_CODE = re.compile(r"[a-z]+(_[a-z\d]+|[A-Z][a-z]+)+")  # order_total and orderTotal
_CODE = re.compile(r"\d[^\W\d_]|\d{3}")  # hunter2pw and A-1234, but not address2


class FirstRow(StrEnum):
    NAMES = "names"
    EITHER = "either"
    LIKELY_DATA = "likely data"  # unless other files of the table start with the same words
    DATA = "data"


def judged(row: list[str], below: Sequence[list[str]]) -> FirstRow:
    """Each cell has a vote. A header that is repeated further down, as in files that were joined, is no evidence."""
    below = [each for each in below if each != row]
    if below and _is_shaped_alike(row, below[0]):
        return FirstRow.DATA
    cells = [(cell, values_at(place, below)) for place, cell in enumerate(row) if not is_missing(cell)]
    if any(is_personal(cell) and any(map(is_personal, column)) for cell, column in cells):
        return FirstRow.DATA
    values = sum(_is_value(cell, column) for cell, column in cells)
    above_numbers = sum(names_values(cell, column) for cell, column in cells)
    names = sum(_is_name(cell, column) and not _is_value(cell, column) for cell, column in cells)
    if values > names and not (above_numbers and values <= sum(bool(shape(cell)) for cell, _ in cells)):
        return FirstRow.LIKELY_DATA
    return FirstRow.NAMES if not values and 2 * names > len(cells) else FirstRow.EITHER


def _is_shaped_alike(row: list[str], following: list[str]) -> bool:
    """Whether it holds numbers or dates just where the next row does. Years and 0, 1, 2 may be names."""
    values = list(filter(shape, row))
    counting = len(values) > 1 and values == [str(number) for number in range(len(values))]
    if counting or all(re.fullmatch(YEAR, cell) for cell in values) or len(row) != len(following):
        return False
    return all(shape(a) == shape(b) or is_missing(a) or is_missing(b) for a, b in zip(row, following, strict=True))


def _is_name(cell: str, column: list[str]) -> bool:
    if shape(cell):
        return bool(column) and not _is_value(cell, column)
    is_as_in_code = _AS_IN_CODE.fullmatch(cell) and not any(map(_AS_IN_CODE.fullmatch, column))
    return names_values(cell, column) or is_column_name(cell) or bool(is_as_in_code)


def _is_value(cell: str, column: list[str]) -> bool:
    if shape(cell):
        is_year = bool(re.fullmatch(YEAR, cell))
        alike = (shape(each) == shape(cell) and (re.fullmatch(YEAR, each) or not is_year) for each in column)
        return any(alike) if column else not is_year
    if cell in column:
        return True
    if is_column_name(cell) or names_values(cell, column):
        return False
    if not column:
        return is_private_value(cell) and (bool(person_in(cell)) or not _AS_IN_CODE.fullmatch(cell))
    if _CODE.search(cell):
        return 2 * sum(any(map(str.isdigit, each)) for each in column) > len(column)
    is_spelt_alike = 2 * sum(pattern_of(each) == pattern_of(cell) for each in column) >= len(column)
    return bool(person_in(cell)) or (is_spelt_alike and (" " in cell or is_private("", "", Counter(column))))
