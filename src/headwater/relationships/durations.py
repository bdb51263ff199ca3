"""A number that is the time between two others in its row, as a stay's nights are."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from headwater.metrics.events import WRONG_DURATION
from headwater.model.arrays import Floats
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.spec import Role
from headwater.model.timeline import DAY, HOUR, MINUTE
from headwater.profile.sample import Sample
from headwater.relationships.arithmetic import FEWEST_ROWS, differs, measures
from headwater.relationships.declaration import RowType, Scope

_MOST_TIMES = 8
_UNITS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1, "milliseconds": 0.001}
_EXACT, _ROUNDED = 0.01, 1.01  # units that it may be out by
_NEARLY_ALL = 0.99  # of the sample
_TELLING = 4  # times what it may be out by, that it must vary by


def _durations(sample: Sample, _: Scope) -> Iterator[LearnedRelationship]:
    """Times with hours are an hour out when the clocks change, so a break among those is soft."""
    own = (each for each in sample.columns if each.field.role is Role.TIME and sample.rows.spec.is_business(each.field))
    times = [(each, each.numbers) for each in own if each.numbers is not None][:_MOST_TIMES]
    left = measures(sample)
    for (start, x), (end, y) in permutations(times, 2):
        if not (y - x > 0).any():
            continue
        for column, numbers in left:
            if found := _unit(numbers, y - x):
                unit, tolerance = found
                detail, names = f"the {unit} from {start.name} to {end.name}", (column.name, end.name, start.name)
                terms, is_hard = (_UNITS[unit], tolerance), not (start.field.has_clock or end.field.has_clock)
                yield LearnedRelationship(
                    WRONG_DURATION, f"{column.name} is {detail}", names, detail, terms, is_hard=is_hard
                )
                left = [each for each in left if each[0] is not column]
                break


def _unit(numbers: Floats, seconds: Floats) -> tuple[str, float] | None:
    """With the tolerance."""
    both = np.isfinite(numbers + seconds)
    numbers, seconds = numbers[both], seconds[both]
    if np.count_nonzero(numbers) < FEWEST_ROWS:
        return None
    unit = min(_UNITS, key=lambda each: abs(numbers.sum() - seconds.sum() / _UNITS[each]))
    errors = np.abs(numbers - seconds / _UNITS[unit])
    fitting = (each for each in (_EXACT, _ROUNDED) if np.mean(errors <= each) >= _NEARLY_ALL)
    return next(((unit, each) for each in fitting if numbers.std() > _TELLING * each), None)


def _is_another(relationship: LearnedRelationship, values: Sequence[str]) -> str:
    (number, end, start), (unit, tolerance) = values, relationship.terms
    return differs(number, f"({end} - {start}) / {float(unit)!r}", tolerance)


DURATION = RowType(WRONG_DURATION, _durations, _is_another)
