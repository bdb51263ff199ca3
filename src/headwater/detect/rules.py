"""Violated rules, from the counts and series that a scan has stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from statistics import median

from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics import catalogue
from headwater.metrics.events import FAILING_ROWS, MISMATCH, OUT_OF_BOUNDS, UNEVALUATED, UNMET
from headwater.metrics.metric import Metric
from headwater.model.buckets import Bucket
from headwater.model.causes import Probe
from headwater.model.column_types import satisfies
from headwater.model.history import Check
from headwater.model.incidents import Anomaly, Extent, Marking, Severity
from headwater.model.pillars import Pillar
from headwater.model.rules import BOUND_ON_VALUES, TOTAL_ROWS, Rule, RuleKind

_PILLARS = {
    RuleKind.UNIQUE: Pillar.VOLUME,
    RuleKind.FRESH_WITHIN: Pillar.FRESHNESS,
    RuleKind.HAS_COLUMNS: Pillar.SCHEMA,
}


def learn(buckets: Sequence[Bucket], matrix: SeriesMatrix, context: DetectionContext, state: State) -> None:
    """Keeps each rule's bad buckets, with their failing rows or the value that is out of bounds."""
    for rule in context.tuning.rules:
        if rule.kind is RuleKind.METRIC:
            bad = [
                (index, value)
                for place, metric in _bounded(rule, matrix).items()
                for index, value in zip(matrix.indexes.tolist(), matrix.values[:, place].tolist(), strict=True)
                if _is_beyond(rule, value) and (value or metric is not catalogue.SHARE)
            ]
        else:
            bad = [(bucket.index, count) for bucket in buckets if (count := bucket.stat("", rule.key))]
        state.value(rule.key, []).extend(bad)


def violations(matrix: SeriesMatrix, context: DetectionContext, state: State) -> Iterator[Anomaly]:
    checks = {check.key: check for check in context.history.checks}
    for rule in context.tuning.rules:
        if check := checks.get(rule.key):
            yield from _Rule(rule, check, context, dict(state.value(rule.key, []))).violations(matrix)


def _bounded(rule: Rule, matrix: SeriesMatrix) -> dict[int, Metric]:
    """The series that a rule bounds, by place."""
    wanted = (rule.column or "").casefold(), (rule.metric or "").lower()
    names = (((key.column or "").casefold(), key.metric.name.lower()) for key in matrix.keys)
    return {place: matrix.keys[place].metric for place, name in enumerate(names) if name == wanted}


def _is_beyond(rule: Rule, value: float) -> bool:
    low, high = rule.metric_bounds
    return (low is not None and value < low) or (high is not None and value > high)


class _Rule:
    def __init__(self, rule: Rule, check: Check, context: DetectionContext, bad: dict[int, float]) -> None:
        self._rule, self._check, self._context, self._history = rule, check, context, context.history
        self._bad, self._filled = bad, sorted(self._history.buckets.live)

    def violations(self, matrix: SeriesMatrix) -> Iterator[Anomaly]:
        rule, check, now = self._rule, self._check, self._context.now
        rows = self._history.table_counts[-1].rows if self._history.table_counts else 0
        if check.error:
            yield replace(self._anomaly(UNEVALUATED, now), pillar=Pillar.JOB, severity=Severity.SOFT, model=check.error)
        elif rule.kind is RuleKind.FRESH_WITHIN:
            yield from self._stale()
        elif rule.kind is RuleKind.HAS_COLUMNS and self._is_unmet():
            yield self._anomaly(UNMET, self._context.timeline.index(self._history.schemas[-1].at))
        elif rule.metric == TOTAL_ROWS:
            if _is_beyond(rule, rows):
                since = self._context.timeline.index(self._history.table_counts[-1].at)
                yield replace(self._anomaly(OUT_OF_BOUNDS, since), observed=rows, typical=rows)
        elif rule.kind is RuleKind.METRIC:
            metrics = list(_bounded(rule, matrix).values())
            for anomaly in self._by_period(OUT_OF_BOUNDS, self._beyond_bounds(metrics)):
                yield replace(anomaly, model=BOUND_ON_VALUES) if any(each.reveals for each in metrics) else anomaly
        else:
            yield from self._by_period(FAILING_ROWS, self._failing())
            if check.since is not None and (failing := self._failing_in_no_period(rows)):
                anomaly = self._anomaly(MISMATCH if check.found else FAILING_ROWS, check.since)
                yield replace(anomaly, observed=failing, typical=failing, model=check.found or anomaly.model)

    def _anomaly(self, metric: str, first: int, last: int | None = None) -> Anomaly:
        """Still going on, unless it has a last bucket."""
        rule, columns = self._rule, self._check.columns or tuple(self._rule.has_columns)
        is_count = rule.metric in (catalogue.ROW_COUNT.name, TOTAL_ROWS)
        pillar = Pillar.VOLUME if is_count else _PILLARS.get(rule.kind, Pillar.DISTRIBUTION)
        column = columns[0] if len(columns) == 1 else None
        last = max(first, self._context.now) if last is None else last
        return replace(
            self._context.anomaly(pillar, metric, column, first, last),
            severity=rule.severity,
            detail=str(rule),
            extent=Extent(columns),
            lower=rule.metric_bounds[0],
            upper=rule.metric_bounds[1],
            probe=Probe(self._check.sql) if self._check.sql else None,
        )

    def _failing(self) -> dict[int, float]:
        buckets, first = self._history.buckets, self._history.first_kept
        counts = {index: count for index, count in self._bad.items() if index in buckets.live}
        counts |= {index: count for index, count in self._check.counts if index in buckets}
        kept = sorted(index for index in counts if index >= first)
        return {index: counts[index] for index in kept if not self._rule.allows(counts[index], buckets[index].rows)}

    def _failing_in_no_period(self, rows: int) -> int:
        """A bucket older than `retention` is still allowed its tolerance, at the size that buckets usually have."""
        rule, check, first = self._rule, self._check, self._history.first_kept
        usual = median([bucket.rows for bucket in self._history.buckets.live.values()] or [0])
        accepted = self._accepted(FAILING_ROWS)
        old = (count for index, count in check.counts if index < first and index not in accepted)
        undated = 0 if rule.allows(check.undated, rows) else check.undated
        return undated + sum(count for count in old if not rule.allows(count, usual))

    def _marked(self, metric: str) -> Iterator[Anomaly]:
        marks = (*self._context.marked(Marking.EXPECTED), *self._context.marked(Marking.FALSE_ALARM))
        return (m for m in marks if (m.metric, m.detail) == (metric, str(self._rule)))

    def _accepted(self, metric: str) -> set[int]:
        return {self._context.timeline.index(start) for m in self._marked(metric) for start in m.extent.periods}

    def _beyond_bounds(self, metrics: Sequence[Metric]) -> dict[int, float]:
        """A count is not too low while its bucket is loading. A bucket with no rows has a count too."""
        context, found, is_count = self._context, dict(self._bad), catalogue.ROW_COUNT in metrics
        if context.is_loading(context.now) and (any(m.whole_bucket for m in metrics) or (is_count and self._rule.min)):
            found.pop(context.now, None)
        if is_count and self._filled and not context.kind.is_snapshot and _is_beyond(self._rule, 0):
            first = max(self._filled[0], context.timeline.index(self._history.first_scan) - 1)
            found |= dict.fromkeys(set(range(first, context.first_pending)).difference(self._history.buckets.filled), 0)
        return dict(sorted(found.items()))

    def _by_period(self, metric: str, bad: Mapping[int, float]) -> Iterator[Anomaly]:
        """One anomaly for all the bad buckets, but for those that a person has accepted.

        It ends when healthy rows have come since it was first seen, so an old violation is open at the first scan.
        """
        timeline, buckets, accepted = self._context.timeline, self._history.buckets, self._accepted(metric)
        is_snapshot = self._context.kind.is_snapshot
        indexes = _latest_run(list(bad), self._filled) if is_snapshot else list(bad)
        parts = ([i for i in indexes if (i in accepted) is side] for side in (True, False))
        for part in filter(None, parts):
            first, last = part[0], part[-1]
            size = sum(bad[index] for index in part) if metric == FAILING_ROWS and not is_snapshot else bad[last]
            anomaly = self._anomaly(metric, first, last)
            extent = replace(anomaly.extent, periods=tuple(map(timeline.start, part)))
            anomaly = replace(anomaly, observed=bad[first], typical=size, extent=extent)
            seen = timeline.index(buckets[last].changed_at) if last in buckets else 0
            healthy = next((i for i in self._filled if i > last and i >= seen and i not in bad), None)
            yield anomaly if healthy is None else anomaly.ended(timeline.start(healthy))

    def _stale(self) -> Iterator[Anomaly]:
        history, time = self._history, self._context.spec.time_field
        a_day = timedelta(days=bool(time and not time.has_clock and history.latest))  # a date may mean its last second
        deadline = (history.latest or history.first_scan) + a_day + (self._rule.fresh_within or timedelta())
        if history.last_scan > deadline:
            yield self._anomaly(UNMET, self._context.timeline.index(deadline))

    def _is_unmet(self) -> bool:
        """A column that has been accepted as being of another type stays so, whichever of its values show it."""
        ((name, type_),) = self._rule.has_columns.items()
        columns = {column.name.casefold(): column for column in self._history.schemas[-1].columns or ()}
        column = columns.get(name.casefold())
        field = next((each for each in self._context.spec.fields if each.name.casefold() == name.casefold()), None)
        if any(each.startswith(f"{name.casefold()}.") for each in columns):
            return False
        is_accepted = any(self._marked(UNMET)) and bool(self._failing())
        return is_accepted or not ((field or column) and satisfies(type_, column, field))


def _latest_run(bad: Sequence[int], filled: Sequence[int]) -> list[int]:
    """A snapshot's earlier states are gone, so only its last failing stretch counts."""
    passed = max((index for index in filled if bad and index < bad[-1] and index not in bad), default=None)
    return [index for index in bad if passed is None or index > passed]
