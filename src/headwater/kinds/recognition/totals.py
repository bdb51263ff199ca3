"""Tells a counter's reading from an id."""

from dataclasses import replace

from headwater.kinds.kind import TableSample
from headwater.measure.column_names import is_identifier
from headwater.model.spec import Field, Role


def as_a_total(field: Field, sample: TableSample) -> Field:
    """A whole number that keeps rising numbers rows in most tables. In a panel it is a counter's reading."""
    is_counter = field.role in (Role.REFERENCE, Role.KEY) and field.reading.is_number and not is_identifier(field.name)
    return replace(field, role=Role.MEASURE) if is_counter and not sample.settings.column(field.name).role else field
