"""Sets the anomalies of a table's segments beside the table's own."""

from collections.abc import Collection, Mapping, Sequence

from headwater.metrics import catalogue, events
from headwater.model.incidents import Anomaly
from headwater.model.pillars import Pillar
from headwater.model.spec import Segment


def beside_the_table(in_segments: list[Anomaly], in_table: Sequence[Anomaly], segments: int) -> list[Anomaly]:
    """What most segments show, and the table too, is simply the table's."""
    silent = [gap for gap in in_table if gap.pillar is Pillar.FRESHNESS]
    found = [
        each
        for each in in_segments
        if each.pillar is not Pillar.FRESHNESS or not any(gap.start <= each.start <= gap.last for gap in silent)
    ]
    for general in (anomaly for anomaly in in_table if anomaly.pillar is not Pillar.FRESHNESS):
        alike = [a for a in found if a.column == general.column and general.start <= a.start <= general.last]
        if 2 * len({anomaly.segment for anomaly in alike}) > segments:
            found = [anomaly for anomaly in found if anomaly not in alike]
    return found


def left_with_its_segments(
    anomaly: Anomaly, in_segments: Sequence[Anomaly], filled: Mapping[Segment, Collection[str]]
) -> bool:
    """Whether a column is empty only because the segments that have `filled` it are silent, which is the news."""
    if anomaly.metric not in (events.FELL_EMPTY, catalogue.NULL_RATE.name):
        return False
    gaps = (each for each in in_segments if each.metric == events.GAP)
    silent = {gap.segment for gap in gaps if gap.start <= anomaly.start and (not gap.end or anomaly.last < gap.end)}
    filling = {segment for segment, columns in filled.items() if anomaly.column in columns}
    return bool(filling) and filling <= silent
