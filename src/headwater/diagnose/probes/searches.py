"""Chooses the figure by which each sort of fault is traced to a segment: bad rows, a mean, a count or a metric."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from headwater.diagnose.probes import losses
from headwater.diagnose.probes.conditions import Condition
from headwater.diagnose.probes.queries import Formula, Fraction, ProbeQueries, Split
from headwater.diagnose.probes.segments import Cell, Change, Finding
from headwater.metrics import catalogue
from headwater.metrics.catalogue import family_of, metric_of
from headwater.metrics.metric import Family
from headwater.model.incidents import Anomaly
from headwater.model.spec import Field, Segment

_CRISP = 0.6  # of the rows that a condition picks out are beyond what it picks out anyway
_MOVED = 0.1  # of a mean: less may be a long tail's noise, in which some segment would stand out by chance
_AS_MUCH = 0.5  # of the table's change in a mean


@dataclass(frozen=True)
class BadRows:
    """A condition, with the counts of the rows that it holds for."""

    condition: Condition
    total: Cell

    @property
    def usual(self) -> float:
        total = self.total
        return (
            total.healthy_numerator / total.healthy_denominator if total.healthy_denominator else self.condition.usual
        )

    @property
    def precision(self) -> float:
        return 1 - self.usual * self.total.denominator / self.total.numerator if self.total.numerator else 0

    @property
    def is_crisp(self) -> bool:
        return self.precision >= _CRISP


@dataclass(frozen=True)
class Searches:
    """Each gives None where it has nothing to go by."""

    queries: ProbeQueries
    splits: Sequence[Split]
    cells: Mapping[Fraction, Sequence[Cell]]
    usual_rows: float | None  # that the bad buckets would have held

    def total(self, fraction: Fraction) -> Cell:
        return next(cell for cell in self.cells[fraction] if cell.column is None)

    def _segment(self, fraction: Fraction, change: Change, own: Collection[str] = ()) -> Finding:
        """The figure's `own` columns would explain nothing."""
        cells = self.cells[fraction]
        splits = [e for e in self.splits if e.name not in own and (change.is_total or not _mirrors(e.name, cells))]
        return self.queries.segment(fraction, change, splits, cells)

    def by_bad_rows(self, bad: BadRows) -> Finding:
        share = self.queries.share_of(bad.condition)
        found = self._segment(share, Change(usual_share=bad.usual), [bad.condition.field.name])
        return found if bad.is_crisp or found.is_mix_shift else found._replace(breakdown=None)

    def by_size(self, field: Field, bad: BadRows | None) -> Finding | None:
        """For numbers that grew or shrank. Rows beyond a limit show a segment through a long tail; a mean does not."""
        mean, found = self.queries.mean_of(field), self.by_bad_rows(bad) if bad else None
        now, before = _means([total := self.total(mean)])
        if not total.healthy_denominator or abs(now - before) <= _MOVED * abs(before):
            return found
        if found and (values := found.segment[:1] or found.mostly):
            if _moved_elsewhere(total, self.cells[mean], values):
                found = Finding()
            elif bad and bad.is_crisp and not found.is_mix_shift:
                return found
        by_mean = self._segment(mean, Change(1 if now > before else -1, f"the mean of {field.name}"), [field.name])
        return by_mean if by_mean.segment or not found else found

    def by_formula(self, anomaly: Anomaly, formula: Formula) -> Finding:
        total, scale = self.total(formula.fraction), None
        if formula.is_total and anomaly.left_band and total.healthy_numerator:
            missed = ((anomaly.observed or 0) - (anomaly.expected or 0)) * self.queries.bad_buckets
            scale = max((total.numerator - missed) / total.healthy_numerator, 0)
        change = Change(1 if anomaly.is_high else -1, anomaly.metric, formula.is_total, scale)
        found = self._segment(formula.fraction, change, [field.name for field in formula.fields])
        return found._replace(breakdown=None) if any(field.private for field in formula.fields) else found

    def by_count(self, anomalies: Sequence[Anomaly]) -> Finding | None:
        """For rows that are missing or doubled: against the count that was expected, spread as it was before."""
        total, lead = self.total(Fraction()), anomalies[0]
        counted = next((a for a in anomalies if family_of(a) is Family.VOLUME and not a.segment), None)
        is_doubled = family_of(lead) is Family.DUPLICATES
        if not (total.healthy_denominator and total.denominator and lead.typical):
            return None
        if counted and not counted.left_band:  # a rule's bound is no forecast
            return self._by_rows(1 if counted.is_high else -1, self.usual_rows)
        if counted and counted.expected and counted.observed:
            ratio = counted.observed / counted.expected
        elif (is_doubled or metric_of(lead) is catalogue.VANISHED_VALUES) and lead.typical < 1:
            ratio = (1 - lead.typical) ** (-1 if is_doubled else 1)
        else:
            return None
        return self._by_rows(1 if ratio > 1 else -1, total.denominator / ratio)

    def by_lost_rows(self, lead: Anomaly) -> Finding | None:
        """Where a column's mix changed because a segment lost rows: too few for the row count to show it."""
        total, usual = self.total(Fraction()), self.usual_rows
        is_of_categories = family_of(lead) is Family.MIX and not metric_of(lead).is_time_of_day
        if not is_of_categories or lead.segment or not usual or not total.healthy_denominator:
            return None
        if not losses.were_lost(total, [cell for cell in self.cells[Fraction()] if cell.column == lead.column], usual):
            return None
        found = self._by_rows(-1, usual)
        return found if lead.column in dict(found.segment) else None

    def _by_rows(self, sign: int, expected: float | None) -> Finding:
        scale = expected and expected / self.total(Fraction()).healthy_denominator
        return self._segment(Fraction(), Change(sign, is_total=True, scale=scale))


def _mirrors(column: str, cells: Sequence[Cell]) -> bool:
    """Whether its values only say which rows a rate counts, as a receipt does of a payment: each has all, or none."""
    its = [cell for cell in cells if cell.column == column]
    sums = [pair for c in its for pair in ((c.numerator, c.denominator), (c.healthy_numerator, c.healthy_denominator))]
    were_both = len({bool(cell.healthy_numerator) for cell in its if cell.healthy_denominator}) == 2
    return were_both and len({round(above / below, 9) for above, below in sums if below}) == 2


def _moved_elsewhere(total: Cell, cells: Sequence[Cell], values: Segment) -> bool:
    """When all numbers grow, only those of the segment that was near a limit pass it. The other rows' mean tells."""
    now, before = _means([total])
    rest, rest_before = _means([c for c in cells if c.column == values[0][0] and (c.column, c.value) not in values])
    in_proportion = min(abs(rest_before / before), 1) if before else 1
    return (rest - rest_before) / (now - before) > _AS_MUCH * in_proportion


def _means(cells: Sequence[Cell]) -> tuple[float, float]:
    """In the bad buckets, and in the healthy ones."""
    now = sum(cell.numerator for cell in cells) / max(sum(cell.denominator for cell in cells), 1)
    return now, sum(cell.healthy_numerator for cell in cells) / max(sum(cell.healthy_denominator for cell in cells), 1)
