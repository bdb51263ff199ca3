"""A time that is never earlier than another in its row."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from headwater.measure.column_names import Moment, moment_of
from headwater.measure.loader_columns import is_loaders
from headwater.metrics.events import OUT_OF_ORDER
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.spec import Role
from headwater.model.timeline import DAY
from headwater.profile.implications import is_ordered
from headwater.profile.sample import Sample, Values
from headwater.relationships.declaration import RowType, Scope

_MOST_COLUMNS = 12
_CLOCKS_DIFFER = 60  # seconds


def _orderings(sample: Sample, _: Scope) -> Iterator[LearnedRelationship]:
    """Not those that follow from two others, nor those that a re-sync would break by moving the earlier time."""
    spec, times = sample.rows.spec, [each for each in sample.columns if each.field.role is Role.TIME][:_MOST_COLUMNS]
    ordered = {pair for pair in permutations(times, 2) if spec.is_business(pair[0].field) and is_ordered(*pair)}
    for first, second in (pair for pair in permutations(times, 2) if pair in ordered):
        if any({(first, each), (each, second)} <= ordered and _is_filled_with(each, second) for each in times):
            continue
        slack = _CLOCKS_DIFFER if first.field.has_clock == second.field.has_clock else DAY
        # That a step has always come before its deadline is luck, and the order of two loads is nobody's promise.
        is_promised = all(moment_of(each.name) not in (Moment.UNRELATED, Moment.LOAD) for each in (first, second))
        is_hard = is_promised and not is_loaders(second.name)
        statement, names = f"{second.name} is never earlier than {first.name}", (second.name, first.name)
        yield LearnedRelationship(OUT_OF_ORDER, statement, names, first.name, (slack,), is_hard=is_hard)


def _is_filled_with(between: Values, later: Values) -> bool:
    assert between.numbers is not None and later.numbers is not None
    return not (np.isnan(between.numbers) & ~np.isnan(later.numbers)).any()


def _is_earlier(relationship: LearnedRelationship, times: Sequence[str]) -> str:
    return f"{times[0]} < {times[1]} - {relationship.terms[0]:g}"


ORDERING = RowType(OUT_OF_ORDER, _orderings, _is_earlier)
