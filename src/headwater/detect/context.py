"""What a table is judged by, beside its measurements: its spec, its settings, and what time it is."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property

from headwater.detect import arrival
from headwater.model.buckets import RECENT_BUCKETS, YOUNG_BUCKETS, Bucket
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Marking, Outcome, Severity
from headwater.model.pillars import Pillar
from headwater.model.settling import Maturing
from headwater.model.spec import KindTraits, Segment, TableSpec
from headwater.model.timeline import DAY, HOUR, Timeline
from headwater.model.tuning import Tuning

_A_WEEK = 7  # days: long enough for a change to count as lasting
_LIVED_WITH = timedelta(weeks=2)


@dataclass(frozen=True)
class DetectionContext:
    history: History
    spec: TableSpec
    tuning: Tuning
    stored: Collection[Anomaly] = ()  # as the last scan left them
    measurements: Mapping[int, Bucket] = field(default_factory=dict)  # of the buckets to go through, oldest first
    segment: Segment = ()  # where those are of one segment
    has_segments: bool = True  # a frame is measured only as a whole

    @property
    def timeline(self) -> Timeline:
        return self.spec.timeline

    @property
    def kind(self) -> KindTraits:
        return self.spec.kind

    @property
    def budget(self) -> float:
        """False alarms in 100 days. All of a table's segments together get as much as the table."""
        return self.tuning.sensitivity.budget / (len(self.spec.segments) if self.segment else 1)

    def with_segments(self) -> list["DetectionContext"]:
        return [self, *map(self._of_segment, self.spec.segments if self.has_segments else ())]

    def _of_segment(self, segment: Segment) -> "DetectionContext":
        """Its series start when it was first seen. The columns that define it have none."""
        its = {i: bucket.segments[segment] for i, bucket in self.measurements.items() if segment in bucket.segments}
        spec = replace(self.spec, fields=tuple(f for f in self.spec.fields if f.name not in self.spec.segment_by))
        return replace(self, spec=spec, measurements=its, segment=segment)

    @cached_property
    def now(self) -> int:
        """The bucket that the table was last looked at in."""
        return self.timeline.index(self.history.last_scan)

    @property
    def this_hour(self) -> float:
        """In wall seconds. Gaps are judged as of its start, so that all scans and gates within it agree."""
        return self.timeline.wall(self.history.last_scan) // HOUR * HOUR

    @cached_property
    def first_pending(self) -> int:
        """From this bucket on, one that is absent or short may still fill."""
        first, told = self._first_pending(self.history.buckets.filled), self.tuning.complete_until
        if self.segment and self.tuning.ready_by is None:
            own = self._first_pending([bucket.index for bucket in self.recent if bucket.rows])
            first = max(min(own, self.now + 1 - arrival.first_rows_after(self.recent, self.timeline)), self.horizon)
        return max(first, min(self.timeline.index(told), self.now)) if told else first

    def _first_pending(self, filled: list[int]) -> int:
        if not self.kind.arrives_late:
            return self.now
        return arrival.first_pending(self.history, filled, self.timeline, self.tuning.ready_by)

    @cached_property
    def horizon(self) -> int:
        """What is learned from the buckets before this one does not depend on what time it is."""
        young = min([self.now - YOUNG_BUCKETS, *(first for first, _ in self.maturing.values())])
        return min(young - (RECENT_BUCKETS - YOUNG_BUCKETS), self._first_pending(self.history.buckets.filled))

    @cached_property
    def maturing(self) -> Maturing:
        newest = self.history.buckets.newest(self.now)
        return {column: (newest - each.age + 1, each) for column, each in self.history.settling.maturing.items()}

    @cached_property
    def recent(self) -> list[Bucket]:
        return [bucket for index, bucket in self.measurements.items() if index >= self.horizon]

    def is_loading(self, index: int) -> bool:
        return not self.kind.is_snapshot and index >= self.now

    def is_pending(self, index: int) -> bool:
        return not self.kind.is_snapshot and index >= self.first_pending

    def is_quiet(self, index: int, timeline: Timeline | None = None) -> bool:
        start = (timeline or self.timeline).start
        return any(first < start(index + 1) and start(index) < end for first, end in self.tuning.quiet)

    def is_holiday(self, index: int, timeline: Timeline | None = None) -> bool:
        timeline = timeline or self.timeline
        holidays = self.tuning.holidays if timeline.grain.seconds <= DAY else None
        return holidays is not None and timeline.start(index).date() in holidays

    @cached_property
    def warm_up(self) -> int:
        """Buckets of time before a series is judged."""
        return self.timeline.buckets_in(self.kind.warm_up_days) if self.kind.warm_up_days else 0

    @cached_property
    def always_after(self) -> int:
        """Buckets without an exception, after which something has "always" held."""
        return self.timeline.buckets_in(_A_WEEK, at_least=10) if self.warm_up else self.kind.least_buckets

    @cached_property
    def adopt_after(self) -> int:
        return self.timeline.buckets_in(_A_WEEK, at_least=3)

    def anomaly(self, pillar: Pillar, metric: str, column: str | None, first: int, last: int | None = None) -> Anomaly:
        """Open and soft, over these buckets."""
        starts = self.timeline.start(first), self.timeline.start(first if last is None else last)
        return Anomaly(
            str(self.history.ref), column, pillar, metric, *starts, self.timeline.grain, segment=self.segment
        )

    def marked(self, marking: Marking) -> list[Anomaly]:
        return [m.anomaly for m in self.history.marks if m.marking is marking and m.anomaly.segment == self.segment]

    def buckets_of(self, anomalies: Iterable[Anomaly]) -> set[int]:
        index = self.timeline.index
        return {each for anomaly in anomalies for each in range(index(anomaly.start), index(anomaly.last) + 1)}

    def was_lived_with(self, column: str | None, start: datetime) -> bool:
        """Whether a break from then on had lasted weeks at the first scan. Later damage to old rows had not."""
        history = self.history
        if start >= history.first_scan - max(_LIVED_WITH, timedelta(seconds=3 * self.timeline.grain.seconds)):
            return False
        index = self.timeline.index
        backfill = max([history.first_scan, *(each.at for each in history.table_counts[:1])])
        if not (bucket := history.buckets.get(index(start))) or bucket.changed_at <= backfill:
            return True
        backfilled = (each for each in self.stored if each.column == column and not each.tracking.found_after)
        return any(index(each.start) <= bucket.index <= index(each.last) for each in backfilled)

    def may_adopt(self, at: datetime) -> bool:
        """Whether a soft change may become the new normal then. Time alone releases no block."""
        return not self.tuning.blocks_on_soft or at <= self.history.first_scan

    def as_lasting(self, anomaly: Anomaly, seen: int, end: int | None) -> Anomaly:
        """A soft state that was seen in one bucket. It goes on until the bucket `end`, or until it is normal."""
        news, timeline = self.as_news(anomaly, self.timeline.start(seen)), self.timeline
        if end is not None and (news.end is None or timeline.start(end) <= news.end):
            news = anomaly.ended(timeline.start(end))
        last = timeline.index(news.end) - 1 if news.end else self.history.buckets.newest(self.now + 1) - 1
        return replace(news, last=max(anomaly.start, timeline.start(last)))

    def as_news(self, anomaly: Anomaly, seen: datetime, hard: bool = False, undone: datetime | None = None) -> Anomaly:
        """A one-off event is open until it is undone. A soft one is the new normal a week after it is seen."""
        anomaly = replace(anomaly, severity=Severity.HARD) if hard else anomaly
        if hard or undone:
            return anomaly.ended(undone, Outcome.CLEARED) if undone else anomaly
        end = self.timeline.start(self.timeline.index(seen) + self.timeline.buckets_in(_A_WEEK))
        return anomaly.ended(end, Outcome.ADOPTED) if end <= self.history.last_scan and self.may_adopt(end) else anomaly
