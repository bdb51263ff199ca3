"""Reads `1.750` and `1,750` by the decimal mark that the table's other columns show."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from headwater.model.spec import Field, Reading
from headwater.model.tables import LogicalType
from headwater.plan.inference.fields import Draft
from headwater.plan.inference.spelling import BOTH_MARKS, EITHER_MARK, by_mark
from headwater.sources.base import Relation

_NO_LIST = re.compile(r",0\d|\d\.\d{3},|[$€£¥%]")  # as `1,2` may be one, of two ids
_CENTS = re.compile(r",\d\d\s*$")


def with_one_mark(drafts: Sequence[Draft], relation: Relation, known: Collection[Field] = ()) -> list[Draft]:
    """`known` are the fields that were settled before. A number in JSON or in a workbook has a point wherever it is."""
    typed_in = {
        c.name for c in relation.columns if c.logical_type is LogicalType.TEXT and (c.type or relation.separators)
    }
    numbers = {
        d.field.name: by_mark(d.stored) for d in drafts if d.field.name in typed_in and d.field.reading.is_number
    }
    has_comma = any(field.reading is Reading.DECIMAL_COMMA for field in (*known, *(d.field for d in drafts)))
    with_point = {name for name, (point, comma) in numbers.items() if any("." in v or "," in v for v in point - comma)}
    has_semicolons = ";" in relation.separators  # which spreadsheets write where the comma is the decimal mark
    is_mixed = len(relation.separators) > 1 and with_point and any(comma - point for point, comma in numbers.values())
    commas = [d.stored for d in drafts if d.field.reading is Reading.DECIMAL_COMMA]
    is_sure = any(_are_decimals([v for v in values if "," in v], relation.separators) for values in commas)

    def settled(draft: Draft) -> Draft:
        field = draft.field
        if is_mixed and field.name in numbers and any("." in value or "," in value for value in draft.stored):
            return replace(draft, field=replace(field, has_both_marks=True), doubt=BOTH_MARKS)
        if field.name not in numbers or field.name in with_point or field.reading is Reading.DECIMAL_COMMA:
            return draft
        either = set.intersection(*numbers[field.name])
        dotted = [value for value in either if "." in value]
        has_whole = any(value.strip().isdigit() for value in either)
        # For whole numbers too, which may yet pass a thousand.
        if (has_comma and has_semicolons and (is_sure or has_whole or not dotted)) or (is_sure and not with_point):
            field = replace(field, reading=Reading.DECIMAL_COMMA)
            return replace(draft, field=field, doubt=EITHER_MARK if dotted and not is_sure else None)
        if with_point and not has_comma:
            return replace(draft, doubt=None)
        # Who writes 980 would write 1.75, and not 1.750, for a decimal.
        is_grouped = has_whole and any(value.endswith("0") for value in dotted)
        is_doubtful = dotted and (has_comma or has_semicolons or is_grouped)
        return replace(draft, doubt=EITHER_MARK) if is_doubtful else draft

    return list(map(settled, drafts))


def _are_decimals(values: Sequence[str], separators: Collection[str]) -> bool:
    """Of values with a comma. Where commas part the fields too, two digits after one are too little to go by."""
    has_cents = bool(values) and "," not in separators and all(map(_CENTS.search, values))
    return has_cents or any(map(_NO_LIST.search, values))
