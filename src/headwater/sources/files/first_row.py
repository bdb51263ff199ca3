"""Whether a file's first row names the columns or is data, as far as that file alone can tell."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

from headwater.privacy import are_sensitive, is_private, is_private_value
from headwater.privacy.data_names import has_column_word, is_column_name, is_personal, pattern_of, person_in
from headwater.sources.files.cells import is_missing, names_values, shape, values_at
from headwater.sources.files.dates import YEAR

_AS_IN_CODE = re.compile(r"[a-z]+(_[a-z\d]+|[A-Z][a-z]+)+")  # order_total and orderTotal
_CODE = re.compile(r"\d{3}")  # A-1234, but not address2
_ENOUGH_ROWS = 5  # of numbers, for one word above them to be no stray value


class FirstRow(StrEnum):
    NAMES = "names"  # words above numbers or dates show it
    LIKELY_NAMES = "likely names"  # by their spelling alone
    EITHER = "either"
    LIKELY_DATA = "likely data"  # unless other files of the table start with the same words
    DATA = "data"


def classify_first_row(row: list[str], below: Sequence[list[str]]) -> FirstRow:
    """Each cell has a vote. A header that is repeated further down, as in files that were joined, is no evidence."""
    below = [each for each in below if each != row]
    if below and _is_shaped_alike(row, below[0]):
        return FirstRow.DATA
    cells = [(cell, values_at(place, below)) for place, cell in enumerate(row) if not is_missing(cell)]
    if any(is_personal(cell) and any(map(is_personal, column)) for cell, column in cells):
        return FirstRow.DATA
    if _counts(row):
        return FirstRow.LIKELY_NAMES
    values = sum(_is_value(cell, column) for cell, column in cells)
    above_numbers = sum(names_values(cell, column) for cell, column in cells)
    names = sum(_is_name(cell, column) and not _is_value(cell, column) for cell, column in cells)
    if values > names and not (above_numbers and values <= sum(bool(shape(cell)) for cell, _ in cells)):
        is_a_person = any(person_in(cell) and any(map(person_in, column)) for cell, column in cells)
        return FirstRow.DATA if is_a_person else FirstRow.LIKELY_DATA
    if not values and any(names_values(cell, column) and len(column) >= _ENOUGH_ROWS for cell, column in cells):
        return FirstRow.NAMES
    if values or 2 * names <= len(cells):
        return FirstRow.EITHER
    return FirstRow.NAMES if above_numbers else FirstRow.LIKELY_NAMES


def _counts(row: list[str]) -> bool:
    """pandas names columns 0, 1, 2."""
    values = list(filter(shape, row))
    return len(values) > 1 and values == [str(number) for number in range(len(values))]


def _is_shaped_alike(row: list[str], following: list[str]) -> bool:
    """Whether it holds numbers or dates just where the next row does. Years and 0, 1, 2 may be names."""
    values = list(filter(shape, row))
    if _counts(row) or all(re.fullmatch(YEAR, cell) for cell in values) or len(row) != len(following):
        return False
    return all(shape(a) == shape(b) or is_missing(a) or is_missing(b) for a, b in zip(row, following, strict=True))


def _is_name(cell: str, column: list[str]) -> bool:
    if shape(cell):
        return bool(column) and not _is_value(cell, column)
    is_as_in_code = _AS_IN_CODE.fullmatch(cell) and not any(map(_AS_IN_CODE.fullmatch, column))
    return names_values(cell, column) or is_column_name(cell) or bool(is_as_in_code)


def _is_value(cell: str, column: list[str]) -> bool:
    """Words that are merely spelt like those below them are no evidence, unless they are private."""
    if shape(cell):
        is_year = bool(re.fullmatch(YEAR, cell))
        alike = (shape(each) == shape(cell) and (re.fullmatch(YEAR, each) or not is_year) for each in column)
        return any(alike) if column else not is_year
    if has_column_word(cell) or names_values(cell, column):
        return False
    if cell in column or (" " in cell and column and are_sensitive([cell]) and are_sensitive(column)):
        return True
    if is_column_name(cell):
        return False
    if not column:
        return is_private_value(cell) and (bool(person_in(cell)) or not _AS_IN_CODE.fullmatch(cell))
    is_spelt_alike = 2 * sum(pattern_of(each) == pattern_of(cell) for each in column) >= len(column)
    if _CODE.search(cell):
        return is_spelt_alike
    may_be_private = person_in(cell) or (is_spelt_alike and (" " in cell or is_private("", "", Counter([cell]))))
    return bool(may_be_private) and is_private("", "", Counter(column))
