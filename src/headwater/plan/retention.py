"""Which buckets `retention` keeps."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from headwater.model.history import History

_RUN_UP_DAYS, _RUN_UP = 14, 30  # at least these days and buckets before the oldest that is shown, to judge it by


def without_the_oldest(
    history: History, counts: Mapping[int, int], now: int, retention: timedelta | None, pinned: datetime | None
) -> tuple[History, Mapping[int, int]]:
    """With the counts of the buckets that are kept. They go a run-up at a time, since the detector then starts over."""
    assert history.spec
    if retention is None:
        return replace(history, kept_from=None, dropped=None), counts
    timeline, is_dated = history.spec.timeline, history.spec.bucket_field is not None
    newest, run_up = max(counts, default=now) if is_dated else now, timeline.buckets_in(_RUN_UP_DAYS, _RUN_UP)
    first = min(timeline.index(timeline.start(newest) - retention), timeline.index(pinned) if pinned else newest)
    oldest = (first // run_up - 1) * run_up
    older = {index: rows for index, rows in counts.items() if index < oldest and is_dated}
    history = replace(
        history,
        buckets=history.buckets.without({index for index in history.buckets if index < oldest}),
        kept_from=timeline.start(first),
        dropped=(min(older), sum(older.values())) if older else None,
    )
    return history, {index: rows for index, rows in counts.items() if index not in older}


def keeps_more(history: History, retention: timedelta | None) -> bool:
    """Whether it has been made longer, so that buckets which were dropped are wanted again."""
    if not (history.dropped and history.kept_from and history.latest):
        return False
    return retention is None or history.latest - retention < history.kept_from - timedelta(days=32)
