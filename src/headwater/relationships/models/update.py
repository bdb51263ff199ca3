"""From how a model stood at the last comparison to how it stands now. It does no I/O."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from headwater.model.reconciliations import Builds, Figure, Period, Reconciliation, Standing
from headwater.relationships.models import builds, standing
from headwater.relationships.models.adoption import adopted
from headwater.relationships.models.changes import Changes

_MOST_PERIODS = 120  # the newest, whose figures are kept
_FADING = 0.95  # from one comparison to the next, of the largest movement in a model that is compared whole
_PROBATION = 30  # more builds that must agree at once, since a load that has come late will do so again


def updated(changes: Changes, has_cause_upstream: Callable[[int], bool]) -> Reconciliation:
    before, buckets = changes.before, changes.found.buckets
    newest = max((each.bucket for each in changes.periods), default=0)
    to_agree_from = before.to_agree_from if before.compared_at else newest
    figures = tuple(adopted(before, changes.periods, to_agree_from, changes.age))
    noted = (_with_its_past(each, changes, figures) for each in changes.periods)
    judged = [standing.judged(each, changes, has_cause_upstream) if each.differing else each for each in noted]
    others = (each for each in before.periods if buckets is not None and each.bucket not in buckets)
    periods = sorted((*others, *judged), key=lambda each: each.bucket)
    return replace(
        before,
        figures=figures,
        periods=tuple(e for place, e in enumerate(periods) if len(periods) - place <= _MOST_PERIODS or e.is_broken),
        first=periods[-_MOST_PERIODS].bucket if len(periods) > _MOST_PERIODS else before.first,
        last=changes.found.last,
        to_agree_from=to_agree_from,
        builds=_builds(changes, figures, judged),
    )


def _with_its_past(period: Period, changes: Changes, figures: Sequence[Figure]) -> Period:
    """A figure that is broken still counts at an age at which it is not held."""
    was, age, places = changes.was(period), changes.age(period.bucket), range(len(figures))
    held = (place for place in places if figures[place].is_held(age) or (was.is_broken and place in was.differing))
    if differing := tuple(place for place in held if period.gaps[place] > 1):
        period = replace(period, differing=differing, since=was.since or changes.at)
    if not changes.before.compared_at:
        return period
    if not changes.timeline:
        usual = (max(changes.movement(period, e), _FADING * changes.usual_movement(period, e)) for e in places)
        period = replace(period, usual_movement=tuple(usual))
    is_as_then = changes.is_rebuilt or was.at_build == period.expected
    return period if is_as_then else replace(period, expected_at_build=was.at_build)


def _builds(changes: Changes, figures: Sequence[Figure], judged: Sequence[Period]) -> Builds:
    """A model that is up to date at the first comparison is as good as just built."""
    before, held = changes.before, [place for place, each in enumerate(figures) if each.youngest is not None]
    is_up_to_date = bool(held) and all(each.is_close(place) for each in judged[-1:] for place in held)
    if not (changes.is_rebuilt if before.compared_at else is_up_to_date):
        return before.builds
    # A difference that has gone by itself, or may yet, shows that inputs change before a scan comes.
    has_passed = any(changes.was(each).standing is Standing.WRONG and not each.is_broken for each in judged)
    is_punctual = not has_passed and all(each.standing is not Standing.PENDING for each in judged)
    its = builds.with_build(before, changes.at)
    return replace(its, punctual=its.punctual + is_up_to_date if is_punctual else -_PROBATION)
