"""Each scan judges a table afresh. This carries over what must last: incident ids, and anomalies since repaired."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from headwater.detect.feedback import strays_further
from headwater.metrics.catalogue import reveals
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Outcome, Tracking
from headwater.model.spec import TableSpec
from headwater.model.tables import LogicalType
from headwater.model.timeline import Timeline

_WITHOUT_BAD_ROWS = (Outcome.CLEARED, Outcome.RETIRED, Outcome.RERUN, Outcome.DORMANT)


def carried_over(
    stored: Sequence[Anomaly],
    found: Sequence[Anomaly],
    now: datetime,
    watched: Collection[str],
    unmeasured: Collection[str],
) -> list[Anomaly]:
    """`watched` are the table's fields now, and `unmeasured` the columns that this scan could say nothing of."""
    earlier = _by_series(stored)
    kept = []
    for anomaly in found:
        same = [each for each in earlier[anomaly.series] if each.overlaps(anomaly)]
        earlier[anomaly.series] = [each for each in earlier[anomaly.series] if each not in same]
        kept.append(replace(anomaly, incident=min((each.incident for each in same if each.incident), default=None)))
    for anomaly in (each for series in earlier.values() for each in series):
        if anomaly.column in unmeasured or anomaly.deviation.faint:  # which lasts while it explains something
            kept.append(anomaly)
        elif not anomaly.incident:  # a later step of the same scan has cleared it, before anyone was told
            continue
        elif anomaly.column is None or anomaly.column in watched:
            kept.append(anomaly.ended(anomaly.end or now, Outcome.CLEARED))
        else:
            kept.append(anomaly if anomaly.end else anomaly.ended(now, Outcome.RETIRED))
    return kept


def with_tracking(
    anomalies: Sequence[Anomaly], stored: Collection[Anomaly], before: History, after: History
) -> list[Anomaly]:
    """When each was first there, and when its rows were repaired: a table built in between holds the bad rows."""
    earlier = _by_series(stored)
    index = after.spec.timeline.index if after.spec else None
    is_backfill = not before.spec or not after.spec or before.spec.basis != after.spec.basis

    def tracked(anomaly: Anomaly) -> Anomaly:
        was = next((each for each in earlier[anomaly.series] if each.overlaps(anomaly)), None)
        is_new = not is_backfill and (not was or _has_worsened(anomaly, was))
        found_after = (was and was.tracking.found_after) or (before.last_scan if is_new else None)
        # Also where a mark has lifted it, since the mark can be taken back.
        if index and was and anomaly.outcome is Outcome.CLEARED and was.outcome not in _WITHOUT_BAD_ROWS:
            span = range(index(anomaly.start), index(anomaly.last) + 1)
            if any(bucket.changed_at >= after.last_scan for i, bucket in after.buckets.items() if i in span):
                return replace(anomaly, tracking=Tracking(found_after, (before.last_scan, after.last_scan)))
        return replace(anomaly, tracking=replace(anomaly.tracking, found_after=found_after))

    return list(map(tracked, anomalies))


def _by_series(anomalies: Iterable[Anomaly]) -> defaultdict[object, list[Anomaly]]:
    found = defaultdict[object, list[Anomaly]](list)
    for anomaly in anomalies:
        found[anomaly.series].append(anomaly)
    return found


def _has_worsened(anomaly: Anomaly, was: Anomaly) -> bool:
    """For one that had ended. Whatever else happens to its rows, such as a new column, is not more of it."""
    has_spread = anomaly.start < was.start or anomaly.last > was.last
    return was.outcome is Outcome.RECOVERED and (has_spread or strays_further(anomaly, was))


def rezoned(anomaly: Anomaly, old: TableSpec | None, new: TableSpec | None) -> Anomaly:
    """When a table's time zone changes, its buckets begin at other moments. Over those that its rows can be in now."""
    if not old or not new or old.timeline.zone == new.timeline.zone:
        return anomaly
    before, after = (Timeline(anomaly.grain, each.timeline.zone) for each in (old, new))

    def touched(start: datetime) -> tuple[datetime, datetime]:
        end = before.start(before.index(start) + 1) - timedelta(seconds=1)
        return after.start(after.index(start)), after.start(after.index(end))

    # These stay on the day that they name.
    if new.time_field and new.time_field.logical_type in (LogicalType.DATE, LogicalType.TIMESTAMP):
        periods = {after.start(before.index(start)) for start in anomaly.extent.periods}
    else:
        periods = {each for start in anomaly.extent.periods for each in touched(start)}
    extent = replace(anomaly.extent, periods=tuple(sorted(periods)))
    return replace(anomaly, start=touched(anomaly.start)[0], last=touched(anomaly.last)[1], extent=extent)


def without_values(anomalies: Iterable[Anomaly], private: Collection[str]) -> list[Anomaly]:
    """A probe's SQL and segment quote values too."""
    kept = (anomaly for anomaly in anomalies if not reveals(anomaly, private))
    return [replace(a, probe=None) if a.probe and any(name in private for name in a.probe.quoted) else a for a in kept]
