"""Which anomalies could bear on each other's incident, by their positions alone.

These are the outer bounds of the rules in `symptoms` and `grouping`. A rule that reaches further must widen them.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta

from headwater.diagnose.grouping import LONGEST_ECHO, SAME_MOMENT, are_found_together, is_found_during, source_of
from headwater.diagnose.symptoms import LONGEST_PAUSE
from headwater.model.incidents import is_backdated
from headwater.model.summaries import AnomalyPosition


def adjoin(one: AnomalyPosition, other: AnomalyPosition, bucket: timedelta) -> bool:
    """For two of one table."""
    pause = max(one.start - max(other.start, other.last), other.start - max(one.start, one.last))
    is_stale = _may_leave_stale(one, other, bucket) or _may_leave_stale(other, one, bucket)
    is_spread = _may_spread(one, other, bucket) or _may_spread(other, one, bucket)
    return (
        pause <= (1 + LONGEST_PAUSE) * bucket or is_stale or is_spread or _are_found_together(one, other, timedelta())
    )


def may_cause(cause: AnomalyPosition, effect: AnomalyPosition, bucket: timedelta) -> bool:
    """For one that is upstream of the other. `bucket` is the longer of their tables'."""
    return (
        -bucket <= effect.start - cause.start <= LONGEST_ECHO * bucket
        or _are_found_together(cause, effect, bucket)
        or _may_leave_stale(cause, effect, bucket)
    )


def _may_leave_stale(cause: AnomalyPosition, effect: AnomalyPosition, bucket: timedelta) -> bool:
    """As updates that have stopped do."""
    reach = LONGEST_ECHO * bucket
    return cause.is_source_wide and cause.start - reach <= effect.last and effect.start <= cause.start + reach


def _may_spread(cause: AnomalyPosition, effect: AnomalyPosition, bucket: timedelta) -> bool:
    """To old rows. A symptom's anomalies may be a pause apart."""
    after, reach = effect.found_after, (1 + LONGEST_PAUSE) * bucket
    return bool(
        after
        and is_backdated(effect.start, effect.grain, after)
        and is_found_during(after, cause.start, cause.last, reach)
    )


def _are_found_together(cause: AnomalyPosition, effect: AnomalyPosition, bucket: timedelta) -> bool:
    if not (
        cause.found_after and effect.found_after and are_found_together(cause.found_after, effect.found_after, bucket)
    ):
        return False
    return any(is_backdated(each.start, each.grain, each.found_after) for each in (cause, effect))


def coinciding(known: Iterable[AnomalyPosition], others: Iterable[AnomalyPosition]) -> Iterator[AnomalyPosition]:
    """The others that began at about the same moment as a known one of their source."""
    starts = defaultdict(list)
    for each in sorted(known, key=lambda each: each.start):
        starts[source_of(each.table)].append(each.start)
    for each in others:
        its = starts[source_of(each.table)]
        if (place := bisect_left(its, each.start - SAME_MOMENT)) < len(its) and its[place] <= each.start + SAME_MOMENT:
            yield each
