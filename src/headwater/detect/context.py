"""The circumstances that a table is judged in: its timeline, its settings, and what time it is."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from headwater.detect import arrival
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Outcome
from headwater.model.pillars import Pillar
from headwater.model.spec import Segment, TableSpec
from headwater.model.timeline import Grain, Timeline
from headwater.model.tuning import Tuning

_A_WEEK = 7  # days: long enough to have seen each weekday, and for a change to count as lasting
_LIVED_WITH = timedelta(weeks=2)


@dataclass(frozen=True)
class DetectionContext:
    history: History
    spec: TableSpec
    tuning: Tuning
    segment: Segment = ()  # where `history` holds the buckets of one segment
    stored: Collection[Anomaly] = ()  # as the last scan left them

    @property
    def timeline(self) -> Timeline:
        return self.spec.timeline

    @property
    def whole(self) -> bool:
        return self.spec.whole

    @property
    def budget(self) -> float:
        """False alarms in 100 days. All of a table's segments together get as much as the table."""
        return self.tuning.sensitivity.budget / (len(self.spec.segments) if self.segment else 1)

    def of_segment(self, segment: Segment) -> "DetectionContext":
        """Its series start when it was first seen. The columns that define it have none."""
        buckets = {
            i: bucket.segments[segment] for i, bucket in self.history.buckets.items() if segment in bucket.segments
        }
        fields = tuple(field for field in self.spec.fields if field.name not in self.spec.segment_by)
        spec = replace(self.spec, fields=fields)
        return replace(self, history=replace(self.history, buckets=buckets), spec=spec, segment=segment)

    @cached_property
    def now(self) -> int:
        """The bucket that the table was last looked at in."""
        return self.timeline.index(self.history.last_scan)

    @cached_property
    def first_pending(self) -> int:
        """From this bucket on, one that is absent or short may still fill."""
        if self.spec.is_job:  # a run is recorded as it starts
            return self.now
        first, told = (
            arrival.first_pending(self.history, self.timeline, self.tuning.ready_by),
            self.tuning.complete_until,
        )
        if self.segment and self.tuning.ready_by is None:
            first = min(first, self.now + 1 - arrival.first_rows_after(self.history, self.timeline))
        return max(first, min(self.timeline.index(told), self.now)) if told else first

    def is_loading(self, index: int) -> bool:
        return not self.whole and index >= self.now

    def is_pending(self, index: int) -> bool:
        return not self.whole and index >= self.first_pending

    def is_quiet(self, index: int, timeline: Timeline | None = None) -> bool:
        start = (timeline or self.timeline).start
        return any(first < start(index + 1) and start(index) < end for first, end in self.tuning.quiet)

    def is_holiday(self, index: int, timeline: Timeline | None = None) -> bool:
        timeline = timeline or self.timeline
        holidays = self.tuning.holidays if timeline.grain in (Grain.HOUR, Grain.DAY) else None
        return holidays is not None and timeline.start(index).date() in holidays

    @cached_property
    def warm_up(self) -> int:
        """Buckets of time before a series is judged. A whole table is mostly the same rows each time, and needs few."""
        return 0 if self.whole else self.timeline.buckets_in(_A_WEEK)

    @property
    def least_buckets(self) -> int:
        return 3 if self.whole else 5

    @cached_property
    def always_after(self) -> int:
        """Buckets without an exception, after which something has "always" held."""
        return self.least_buckets if self.whole else max(10, self.timeline.buckets_in(_A_WEEK))

    @cached_property
    def adopt_after(self) -> int:
        return max(3, self.timeline.buckets_in(_A_WEEK))

    def anomaly(self, pillar: Pillar, metric: str, column: str | None, first: int, last: int | None = None) -> Anomaly:
        """Open and soft, over these buckets."""
        starts = self.timeline.start(first), self.timeline.start(first if last is None else last)
        return Anomaly(
            str(self.history.ref), column, pillar, metric, *starts, self.timeline.grain, segment=self.segment
        )

    def buckets_of(self, anomalies: Iterable[Anomaly]) -> set[int]:
        index = self.timeline.index
        return {each for anomaly in anomalies for each in range(index(anomaly.start), index(anomaly.last) + 1)}

    def was_lived_with(self, column: str | None, start: datetime) -> bool:
        """Whether a break from then on had lasted weeks at the first scan. Later damage to old rows had not."""
        history = self.history
        if start >= history.first_scan - max(_LIVED_WITH, timedelta(seconds=3 * self.timeline.grain.seconds)):
            return False
        index, backfill = (
            self.timeline.index,
            max([history.first_scan, *(each.at for each in history.table_counts[:1])]),
        )
        if not (bucket := history.buckets.get(index(start))) or bucket.changed_at <= backfill:
            return True
        backfilled = (each for each in self.stored if each.column == column and not each.found_after)
        return any(index(each.start) <= bucket.index <= index(each.last) for each in backfilled)

    def may_adopt(self, at: datetime) -> bool:
        """Whether a soft change may become the new normal then. Time alone releases no block."""
        return not self.tuning.blocks_on_soft or at <= self.history.first_scan

    def as_news(self, anomaly: Anomaly, seen: datetime) -> Anomaly:
        """A one-off event stays open for a week after it is seen, and is then the new normal."""
        end = self.timeline.start(self.timeline.index(seen) + self.timeline.buckets_in(_A_WEEK))
        return anomaly.ended(end, Outcome.ADOPTED) if end <= self.history.last_scan and self.may_adopt(end) else anomaly
