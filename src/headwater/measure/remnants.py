"""What is left of an expired bucket, such as the rows of a day that have not been updated since.

They are no fair sample of the bucket, so its measurements stand. But rows that leave add no wrong values.
"""

from array import array
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from math import nan

from headwater.metrics import catalogue
from headwater.model.history import Bucket, Check, History

_SOME_ROWS = 3  # fewer cannot speak for a bucket
_WRONG = {metric.stat: metric for metric in catalogue.BY_NAME.values() if metric.invariant}


def as_stored(measured: Bucket, history: History, marked: Collection[int]) -> Bucket:
    """A remnant gives its bucket only its shares of wrong values: where there are more, or a fault has left none."""
    frozen = history.buckets.get(measured.index)
    if not frozen or not frozen.expired or measured.rows >= frozen.rows:
        return measured
    was, now = (dict(zip(each.keys, each.numbers, strict=True)) for each in (frozen, measured))
    rewritten = {(each.column, each.metric) for each in history.rewrites}
    for key in [key for key in was if key[1] in _WRONG and key in now]:
        name, metric = key[0], _WRONG[key[1]]
        is_repaired = was[key] and not now[key] and (frozen.index in marked or (name, metric.name) in rewritten)
        if is_repaired or now[key] >= was[key] + _SOME_ROWS:
            over = ("", catalogue.ROW_COUNT.stat) if metric.over == "rows" or not name else (name, metric.over)
            was[key] = now[key] / now[over] * was.get(over, nan) if now.get(over) else was[key]
    return replace(frozen, numbers=array("d", was.values()), measured_at=measured.measured_at, token=measured.token)


def with_checks(history: History, checks: tuple[Check, ...], clock: datetime) -> History:
    """An expired bucket has changed if more of its rows break a rule, though its measurements do not show it."""
    before, buckets = {check.key: dict(check.counts) for check in history.checks}, dict(history.buckets)
    for check in checks:
        for index, count in (pair for pair in check.counts if pair[0] in buckets and buckets[pair[0]].expired):
            if count > before.get(check.key, {}).get(index, buckets[index].stat("", check.key) or 0):
                buckets[index] = replace(buckets[index], since=clock)
    return replace(history, checks=checks, buckets=buckets)
