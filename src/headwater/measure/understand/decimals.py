"""Reads `1.750` and `1,750` by the decimal mark that the table's other columns show."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from headwater.measure.understand.fields import Draft
from headwater.measure.understand.spelling import BOTH_MARKS, EITHER_MARK, by_mark
from headwater.model.outline import Field, Reading
from headwater.model.tables import Kind
from headwater.sources.base import Relation


def with_one_mark(drafts: Sequence[Draft], relation: Relation, known: Collection[Field] = ()) -> list[Draft]:
    """`known` are the fields that were settled before. A number in JSON or in a workbook has a point wherever it is."""
    typed_in = {c.name for c in relation.columns if c.kind is Kind.TEXT and (c.type or relation.separators)}
    numbers = {
        d.field.name: by_mark(d.stored) for d in drafts if d.field.name in typed_in and d.field.reading.is_number
    }
    has_comma = any(field.reading is Reading.DECIMAL_COMMA for field in (*known, *(d.field for d in drafts)))
    with_point = {name for name, (point, comma) in numbers.items() if any("." in v or "," in v for v in point - comma)}
    has_semicolons = ";" in relation.separators  # which spreadsheets write where the comma is the decimal mark
    is_mixed = len(relation.separators) > 1 and with_point and any(comma - point for point, comma in numbers.values())

    def settled(draft: Draft) -> Draft:
        field = draft.field
        if is_mixed and field.name in numbers and any("." in value or "," in value for value in draft.stored):
            return replace(draft, doubt=BOTH_MARKS)
        if field.name not in numbers or field.name in with_point or field.reading is Reading.DECIMAL_COMMA:
            return draft
        if has_comma and (has_semicolons or not with_point):  # for whole numbers too, which may yet pass a thousand
            return replace(draft, field=replace(field, reading=Reading.DECIMAL_COMMA), doubt=None)
        if with_point and not has_comma:
            return replace(draft, doubt=None)
        either = set.intersection(*numbers[field.name])
        # Who writes 980 would write 1.75, and not 1.750, for a decimal.
        is_grouped = any(value.strip().isdigit() for value in either) and any(_is_padded(value) for value in either)
        is_doubtful = any("." in value for value in either) and (has_comma or has_semicolons or is_grouped)
        return replace(draft, doubt=EITHER_MARK) if is_doubtful else draft

    return list(map(settled, drafts))


def _is_padded(value: str) -> bool:
    return "." in value and value.endswith("0")
