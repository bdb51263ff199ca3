"""What people have said of past incidents, as it bears on the judging."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

import numpy as np

from headwater.detect.bands.scales import Scale
from headwater.detect.bands.verdicts import FIXED_THRESHOLD
from headwater.detect.context import DetectionContext
from headwater.detect.series import Flags, Floats, Panel
from headwater.model.incidents import Anomaly, Mark, Marking, Outcome
from headwater.model.pillars import Pillar

_MARGIN = 1.25  # the same false alarm will not be of quite the same size
_LONGER = 2  # a gap that was still open at its mark is news again at twice the length


def marks_of(context: DetectionContext, marking: Marking) -> Iterator[Mark]:
    return (m for m in context.history.marks if m.marking is marking and m.anomaly.segment == context.segment)


def lessons(panel: Panel, context: DetectionContext, scale: Scale) -> tuple[dict[int, Flags], dict[int, Floats]]:
    """By row: the series whose change is accepted there, and how far below and above each may stray from there on."""
    width = len(panel.keys)
    accepted: defaultdict[int, Flags] = defaultdict(lambda: np.zeros(width, dtype=bool))
    tolerated: defaultdict[int, Floats] = defaultdict(lambda: np.zeros((2, width)))

    def row_after(mark: Mark) -> int:
        return int(np.searchsorted(panel.indexes, context.timeline.index(mark.anomaly.last), "right"))

    for mark in marks_of(context, Marking.EXPECTED):
        if mark.anomaly.end is None:  # with the rest of its column, which may have been just about to follow
            accepted[row_after(mark) - 1] |= [key.column == mark.anomaly.column for key in panel.keys]
    for mark in marks_of(context, Marking.FALSE_ALARM):
        anomaly = mark.anomaly
        numbers = np.array([anomaly.observed, anomaly.typical, anomaly.expected], dtype=float)
        observed, typical, expected = scale.to(np.repeat(numbers[:, None], width, axis=1))
        its = [(key.column, key.metric.name) == (anomaly.column, anomaly.metric) for key in panel.keys]
        sizes = _MARGIN * np.nan_to_num(np.fmax(np.abs(observed - expected), np.abs(typical - expected))) * its
        side = tolerated[row_after(mark)][int(numbers[0] > numbers[2])]
        side[:] = np.maximum(side, sizes)
    return dict(accepted), dict(tolerated)


def as_marked(anomaly: Anomaly, marks: tuple[Mark, ...]) -> Anomaly:
    """One marked resolved opens again if bad data goes on arriving, and a false alarm if it grows."""
    mark = next((mark for mark in reversed(marks) if mark.anomaly.overlaps(anomaly)), None)
    if not mark or mark.marking is Marking.ACKNOWLEDGED:
        return anomaly
    if mark.marking is Marking.RESOLVED and (anomaly.last > mark.anomaly.last or mark.anomaly.end):
        return anomaly
    if mark.marking is Marking.FALSE_ALARM and _has_outgrown(anomaly, mark.anomaly):
        return anomaly
    return anomaly.ended(min(anomaly.end or mark.at, mark.at), Outcome(mark.marking))


def is_accepted(anomaly: Anomaly, marks: tuple[Mark, ...]) -> bool:
    """Whether a person has said that it is no fault, however it has ended since."""
    return as_marked(replace(anomaly, outcome=None), marks).outcome in (Outcome.EXPECTED, Outcome.FALSE_ALARM)


def _has_outgrown(anomaly: Anomaly, marked: Anomaly) -> bool:
    if anomaly.pillar is Pillar.FRESHNESS:
        bucket = timedelta(seconds=marked.grain.seconds)
        return anomaly.last - anomaly.start + bucket > _LONGER * (marked.last - marked.start + bucket)
    if anomaly.strength and strays_further(anomaly, marked):
        return True
    # A series only stays outside its band after the mark by straying further than the mark allows.
    return anomaly.last > marked.last and bool(anomaly.strength) and anomaly.model != FIXED_THRESHOLD


def strays_further(anomaly: Anomaly, marked: Anomaly) -> bool:
    then, now = (marked.observed, anomaly.observed) if marked.furthest is None else (marked.furthest, anomaly.furthest)
    if then is None or now is None or marked.expected is None:
        return False
    return abs(now - marked.expected) > _MARGIN * abs(then - marked.expected)
