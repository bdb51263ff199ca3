"""Recognises a number that rises from one of an entity's rows to the next, but for revisions and monthly resets."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from headwater.measure.column_names import word_set
from headwater.model.names import words
from headwater.model.spec import Field
from headwater.profile.sample import Sample
from headwater.relationships.panels.grid import Grid
from headwater.relationships.panels.movements import movements

_FEWEST_RISES = 30
_FALLS = 0.02  # for each rise, at most: corrections, or meters that are replaced
_REVISIONS = 0.1  # the same, and as a share of a usual period's gain, in a total that is busy
_BUSY = 0.03  # of its rows are rises, which is more than upgrades to a plan would be
_REVISED = 3  # periods with a fall
_RESET = 0.5  # of the entities
_OF_A_PERIOD = word_set("ytd qtd mtd")
_CUMULATIVE = _OF_A_PERIOD | word_set("cumulative cum running lifetime ltd odometer counter register")


@dataclass(frozen=True)
class Total:
    field: Field
    is_busy: bool  # so each entity's rises show what is usual for it
    is_count: bool
    is_revised: bool
    resets: bool

    @property
    def is_named_so(self) -> bool:
        return not _CUMULATIVE.isdisjoint(named := words(self.field.name)) or named[-2:] == ["to", "date"]


def running_totals(sample: Sample, grid: Grid) -> Iterator[Total]:
    for field in grid.measures if grid.settled > 0 else ():
        moved = {place: each for place, each in movements(grid, field).items() if place < grid.settled}
        usual = [each for place, each in moved.items() if not is_reset(grid, place, each.falls)]
        rises, falls = sum(each.rises for each in moved.values()), sum(each.falls for each in usual)
        if rises < _FEWEST_RISES:
            continue
        is_busy = rises >= _BUSY * sum(each.compared for each in usual)
        lost = median([each.loss / each.gain for each in usual if each.gain] or [0])
        if falls <= rises * (_REVISIONS if is_busy and grid.entity and lost <= _REVISIONS else _FALLS):
            numbers = sample[field.name].numbers
            is_count = numbers is not None and not (numbers % 1 > 0).any()
            resets = len(usual) < len(moved) or not _OF_A_PERIOD.isdisjoint(words(field.name))
            yield Total(field, is_busy, is_count, sum(each.falls > 0 for each in usual) >= _REVISED, resets)


def is_reset(grid: Grid, place: int, falls: float) -> bool:
    return falls >= _RESET * grid.entities(place) and grid.begins_a_month(place)
