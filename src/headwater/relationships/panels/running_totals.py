"""Recognises a number that rises from one of an entity's rows to the next, but for revisions and monthly resets."""

from collections.abc import Iterator
from dataclasses import dataclass

from headwater.measure.column_names import word_set
from headwater.model.names import words
from headwater.model.spec import Field
from headwater.profile.sample import Sample
from headwater.relationships.panels.grid import Grid
from headwater.relationships.panels.movements import movements

_FEWEST_RISES = 30
_FALLS = 0.02  # for each rise, at most: corrections, or meters that are replaced
REVISIONS = 0.15  # the same, by number and by amount, in a total that is busy
_BUSY = 0.03  # of its rows are rises, which is more than upgrades to a plan would be
_ONE_IN = 20  # periods may be a fault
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
        is_a_sawtooth = not grid.entity and sum(each.falls > 0 for each in usual) > len(usual) / 2
        if rises < _FEWEST_RISES or is_a_sawtooth:
            continue
        is_busy = rises >= _BUSY * sum(each.compared for each in usual)
        is_mostly_up = _are_few([each.falls for each in usual], rises) and _are_few(
            [each.loss for each in usual], sum(each.gain for each in usual)
        )
        if falls <= _FALLS * rises or (is_busy and grid.entity and is_mostly_up):
            numbers = sample[field.name].numbers
            is_count = numbers is not None and not (numbers % 1 > 0).any()
            resets = len(usual) < len(moved) or not _OF_A_PERIOD.isdisjoint(words(field.name))
            yield Total(field, is_busy, is_count, sum(each.falls > 0 for each in usual) >= _REVISED, resets)


def _are_few(falls: list[float], rises: float) -> bool:
    """But for the worst few periods."""
    return sum(sorted(falls)[: len(falls) - len(falls) // _ONE_IN]) <= REVISIONS * rises


def is_reset(grid: Grid, place: int, falls: float) -> bool:
    return falls >= _RESET * grid.entities(place) and grid.begins_a_month(place)
