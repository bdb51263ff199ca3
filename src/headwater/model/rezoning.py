"""When a table's time zone changes its buckets begin at other moments, and what was known of them has to follow."""

from dataclasses import replace
from datetime import datetime, timedelta

from headwater.model.incidents import Anomaly
from headwater.model.spec import TableSpec
from headwater.model.tables import LogicalType
from headwater.model.timeline import Timeline

_INSTANT = timedelta(seconds=1)


def rezoned(anomaly: Anomaly, old: TableSpec | None, new: TableSpec | None) -> Anomaly:
    """Over the buckets that its rows can be in now."""
    if not old or not new or old.timeline.zone == new.timeline.zone:
        return anomaly
    before, after = (Timeline(anomaly.grain, each.timeline.zone) for each in (old, new))

    def touched(start: datetime) -> tuple[datetime, datetime]:
        end = before.start(before.index(start) + 1) - _INSTANT
        return after.start(after.index(start)), after.start(after.index(end))

    if new.time_field and new.time_field.logical_type in (
        LogicalType.DATE,
        LogicalType.TIMESTAMP,
    ):  # these stay on the day that they name
        periods = {after.start(before.index(start)) for start in anomaly.extent.periods}
    else:
        periods = {each for start in anomaly.extent.periods for each in touched(start)}
    extent = replace(anomaly.extent, periods=tuple(sorted(periods)))
    return replace(anomaly, start=touched(anomaly.start)[0], last=touched(anomaly.last)[1], extent=extent)
