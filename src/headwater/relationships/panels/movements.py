"""How all of a panel's entities moved in each period. One query tells it for every measure."""

from collections.abc import Mapping
from math import sqrt
from statistics import median
from typing import NamedTuple

from headwater.model.spec import Field
from headwater.model.timeline import DAY
from headwater.relationships.panels.grid import RECENT, Grid

ROUNDING = 1e-6
_OF_THE_GAIN = 0.0003  # of what all of the entities gain in a day: less is lost in the total
_OF_CHANCE = 0.25  # of the deviation that a count of that size has by chance, which is its root
_A_FEW = 5  # records that are corrected, in however small a count


class Movement(NamedTuple):
    """From each entity's row before."""

    nulls: float
    compared: float
    rises: float
    falls: float
    gain: float
    loss: float


def movements(grid: Grid, field: Field) -> dict[int, Movement]:
    """By period."""
    measures = grid.measures if field in grid.measures else [field]
    places = range(len(measures))
    steps = ", ".join(f"v{n}, v{n} - LAG(v{n}) OVER (PARTITION BY k ORDER BY at_time) AS d{n}" for n in places)
    listed = ", ".join(
        f"COUNT(*) - COUNT(v{n}), COUNT(d{n}), COUNT({rise}), COUNT({fall}), SUM({rise}), SUM({fall})"
        for n in places
        for rise, fall in [[f"CASE WHEN {d} > {ROUNDING} * ABS(v{n}) THEN {d} END" for d in (f"d{n}", f"-d{n}")]]
    )
    item = f"(SELECT p, {steps} FROM {grid.readings(measures)} AS r)"
    width, found = len(Movement._fields), grid.scope.query(f"SELECT p, {listed} FROM {item} AS r GROUP BY p")
    first = width * measures.index(field)
    return {int(p): Movement(*(float(each or 0) for each in its[first : first + width])) for p, *its in sorted(found)}


def least_that_matters(grid: Grid, moved: Mapping[int, Movement], place: int, is_count: bool) -> float:
    """The least change in an entity's running total that shows in the total of them all."""
    gains = [moved[each].gain for each in range(max(place - RECENT, 1), place) if each in moved] or [moved[place].gain]
    gain = median(gains) * DAY / grid.scope.rows.spec.timeline.grain.seconds
    return max(_OF_THE_GAIN * gain, max(_OF_CHANCE * sqrt(gain), _A_FEW) * is_count)
