"""What people have said of past incidents, as it bears on the judging."""

from dataclasses import replace

from headwater.metrics.events import event_of
from headwater.model.incidents import Anomaly, Mark, Marking, Outcome
from headwater.model.pillars import Pillar

FIXED_THRESHOLD = "a fixed threshold"  # as an anomaly's model
MARGIN = 1.25  # the same false alarm will not be of quite the same size
MORE_THAN_MARKED = 2  # times the rows that broke a relationship when that was marked, which is news again
_LONGER = 2  # a gap that was still open at its mark is news again at twice the length


def as_marked(anomaly: Anomaly, marks: tuple[Mark, ...]) -> Anomaly:
    """One marked resolved opens again if bad data goes on arriving, and a false alarm if it grows."""
    mark = next((mark for mark in reversed(marks) if mark.anomaly.overlaps(anomaly)), None)
    if not mark or mark.marking is Marking.ACKNOWLEDGED:
        return anomaly
    if anomaly.deviation.restated > MARGIN * mark.anomaly.deviation.restated > 0 or (
        anomaly.deviation.restated and strays_further(anomaly, mark.anomaly)
    ):
        return anomaly  # more has been restated than was marked
    if mark.marking is Marking.RESOLVED and (anomaly.last > mark.anomaly.last or mark.anomaly.end):
        return anomaly
    if mark.marking is Marking.FALSE_ALARM and _has_outgrown(anomaly, mark.anomaly):
        return anomaly
    # With no periods to tell the accepted rows from new ones, only their number can.
    is_counted = event_of(anomaly).is_relationship and not anomaly.extent.periods
    has_grown = (anomaly.typical or 0) > MORE_THAN_MARKED * (mark.anomaly.typical or 0)
    if is_counted and has_grown and mark.marking is Marking.EXPECTED:
        return anomaly
    return anomaly.ended(min(anomaly.end or mark.at, mark.at), Outcome(mark.marking))


def is_accepted(anomaly: Anomaly, marks: tuple[Mark, ...]) -> bool:
    """Whether a person has said that it is no fault, however it has ended since."""
    return as_marked(replace(anomaly, outcome=None), marks).outcome in (Outcome.EXPECTED, Outcome.FALSE_ALARM)


def _has_outgrown(anomaly: Anomaly, marked: Anomaly) -> bool:
    if anomaly.pillar is Pillar.FRESHNESS:
        bucket = marked.grain.duration
        return anomaly.last - anomaly.start + bucket > _LONGER * (marked.last - marked.start + bucket)
    if anomaly.left_band and strays_further(anomaly, marked):
        return True
    # A series only stays outside its band after the mark by straying further than the mark allows.
    is_banded = anomaly.left_band and anomaly.model != FIXED_THRESHOLD and not anomaly.deviation.restated
    return anomaly.last > marked.last and is_banded and not anomaly.is_of_points


def strays_further(anomaly: Anomaly, marked: Anomaly) -> bool:
    then, now = (a.observed if marked.deviation.furthest is None else a.deviation.furthest for a in (marked, anomaly))
    if then is None or now is None or marked.expected is None:
        return False
    return abs(now - marked.expected) > MARGIN * abs(then - marked.expected)
