"""What has changed in a model, and in what its SQL gives, from one comparison to the next."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from math import isclose

from headwater.model.reconciliations import Period, Reconciliation
from headwater.model.timeline import Timeline
from headwater.relationships.models.comparison import NEGLIGIBLE, Comparison

_NEIGHBOURS = 3  # periods, whose changes show how much one of about this age may move


@dataclass(frozen=True)
class Changes:
    before: Reconciliation
    found: Comparison
    at: datetime
    timeline: Timeline | None  # None for a model that is compared whole

    @cached_property
    def periods(self) -> list[Period]:
        first = self.before.first
        return [e for e in self.found.periods if first is None or e.bucket >= first or e.bucket in self._last]

    @cached_property
    def _last(self) -> dict[int, Period]:
        return {each.bucket: each for each in self.before.periods}

    def was(self, period: Period) -> Period:
        zeros = (0.0,) * len(period.stored)
        return self._last.get(period.bucket) or Period(period.bucket, zeros, zeros, zeros)

    def age(self, bucket: int) -> int:
        return max(self.timeline.index(self.at) - bucket, 0) if self.timeline else 0

    def was_over(self, period: Period) -> bool:
        at = self.before.compared_at
        return bool(self.timeline and at and period.bucket < self.timeline.index(at))

    @cached_property
    def is_rebuilt(self) -> bool:
        """A period that was too old to be compared, or lay in the future, may have had its rows all along."""
        its = self.before
        known = (e for e in self.periods if e.bucket in self._last or e.bucket >= its.to_agree_from)
        return bool(its.compared_at) and any(self.is_rewritten(e) for e in known if e.bucket <= (its.last or e.bucket))

    def is_rewritten(self, period: Period) -> bool:
        return not _are_same(period.stored, self.was(period).stored)

    def have_inputs_moved(self, period: Period) -> bool:
        return not _are_same(period.expected, self.was(period).expected)

    def is_at_rest(self, period: Period) -> bool:
        """If newer periods are moving, it may be young enough for a row to have come and gone."""
        return not any(self.have_inputs_moved(e) for e in self.periods if 0 <= e.bucket - period.bucket <= _NEIGHBOURS)

    def is_catching_up(self, period: Period) -> bool:
        """A figure has not come all the way from what it was to what the SQL gives."""
        ends = zip(self.was(period).stored, period.stored, period.expected, period.gaps, strict=True)
        return any(min(old, goal) <= new <= max(old, goal) for old, new, goal, gap in ends if gap > 1)

    def movement(self, period: Period, place: int) -> float:
        """Of what the SQL gives."""
        return abs(period.expected[place] - self.was(period).expected[place])

    def movement_nearby(self, period: Period, place: int) -> float:
        """The largest in it or just before it, and since the last build that had been seen."""
        near = (each for each in self.periods if 0 <= period.bucket - each.bucket <= _NEIGHBOURS)
        return max(abs(each.expected[place] - self.was(each).at_build[place]) for each in near)

    def usual_movement(self, period: Period, place: int) -> float:
        """Known only of a model that is compared whole, and so has no neighbours to show it."""
        usual = self.was(period).usual_movement
        return usual[place] if usual else 0


def _are_same(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return all(isclose(a, b, rel_tol=1e-8, abs_tol=NEGLIGIBLE) for a, b in zip(one, other, strict=True))
