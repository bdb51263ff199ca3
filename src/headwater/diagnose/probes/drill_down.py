"""Which rows are behind some anomalies that began together, and what else is peculiar about them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from headwater.diagnose.probes import cooccurrence, losses
from headwater.diagnose.probes.conditions import Condition, candidates, repeated, states
from headwater.diagnose.probes.queries import Fraction, ProbeQueries, splits_of
from headwater.diagnose.probes.segments import Cell, Change, Finding
from headwater.diagnose.probes.selection import selecting
from headwater.measure.lookups import Lookup
from headwater.measure.rows import Rows
from headwater.metrics import catalogue
from headwater.metrics.catalogue import family_of, metric_of
from headwater.metrics.metric import Family
from headwater.model.buckets import Bucket
from headwater.model.causes import Probe
from headwater.model.history import History
from headwater.model.incidents import Anomaly
from headwater.model.spec import NULL_LABEL, Field, Role

if TYPE_CHECKING:
    from headwater.diagnose.probes.formulas import Formula

_BAD_BUCKETS, _HEALTHY_BUCKETS = 3, 7
_MAX_SPLITS, _MAX_FAULTS, _MAX_STATES = 24, 12, 8  # columns of each sort that one probe takes in
_FEW_REFERENCES = 1000  # a reference with this few values, such as a store's id, is worth splitting by
_CRISP = 0.6  # of the rows that a condition picks out are beyond what it picks out anyway
_SENTINEL = 0.02  # of the rows: a rarer commonest value is chance
_AS_GOOD = 0.8  # of the best fit: a threshold on length or size catches the same rows and a few innocent ones


@dataclass(frozen=True)
class _Fault:
    """One column's anomalies, with the condition that best tells its bad rows."""

    anomalies: Sequence[Anomaly]
    condition: Condition | None
    cells: list[Cell]  # of that condition, or else of the rows


def probe(
    rows: Rows, history: History, faults: Sequence[Sequence[Anomaly]], odd: Collection[int], lookups: Sequence[Lookup]
) -> list[Probe]:
    """One for each fault, all of which began together. `odd` buckets have some anomaly, and are no baseline."""
    spec, timeline = rows.spec, rows.spec.timeline
    first = min(timeline.index(anomaly.start) for fault in faults for anomaly in fault)
    last = min(max(timeline.index(anomaly.last) for anomaly in fault) for fault in faults)
    filled = [bucket for _, bucket in sorted(history.buckets.live.items())]
    during = [bucket for bucket in filled if first <= bucket.index <= max(first, last)]
    bad = during[:_BAD_BUCKETS] if spec.bucket_field else filled[-1:]
    healthy = [bucket for bucket in filled if bucket.index < first and bucket.index not in odd][-_HEALTHY_BUCKETS:]
    if any(anomaly.deviation.rewritten for fault in faults for anomaly in fault):
        bad, healthy = filled[-_BAD_BUCKETS:], []
    if not bad:
        return [Probe(selecting(rows, range(first, last + 1), (), None)) for _ in faults]
    queries = ProbeQueries(
        rows, [b.index for b in bad], [b.index for b in healthy], timeline.wall(history.last_scan), lookups
    )
    usual = losses.usual_rows(bad, filled, odd, timeline.grain)
    read = (list(history.buckets.read(each.index for each in its).values()) for its in (bad, healthy))
    return _DrillDown(rows, queries, next(read), next(read), usual).probes(faults)


class _DrillDown:
    def __init__(
        self, rows: Rows, queries: ProbeQueries, bad: list[Bucket], healthy: list[Bucket], usual_rows: float | None
    ) -> None:
        self._rows, self._queries, self._bad, self._healthy = rows, queries, bad, healthy
        self._spec, self._usual_rows = rows.spec, usual_rows
        self._cells: dict[Fraction, list[Cell]] = {}
        own = [field for field in self._spec.fields if self._can_split(field)][:_MAX_SPLITS]
        self._splits = splits_of(rows, own, queries.lookups)
        measures = (field for field in self._spec.fields if field.role is Role.MEASURE and not field.private)
        self._modes = queries.modes([field for field in measures if self._has_sentinel(field)])

    def _stat(self, field: Field, name: str) -> float:
        return self._bad[0].stat(field.name, name) or 0

    def _can_split(self, field: Field) -> bool:
        is_few = self._stat(field, catalogue.DISTINCT.stat) <= min(_FEW_REFERENCES, self._bad[0].rows / 5)
        is_label = field.role in (Role.CATEGORY, Role.FLAG) or (field.role is Role.REFERENCE and is_few)
        return is_label and not field.private and field.name not in self._spec.bookkeeping

    def _has_sentinel(self, field: Field) -> bool:
        return self._stat(field, catalogue.COMMONEST.stat) >= max(3, _SENTINEL * self._stat(field, "sampled"))

    def probes(self, groups: Sequence[Sequence[Anomaly]]) -> list[Probe]:
        queries, leads = self._queries, [group[0] for group in groups[:_MAX_FAULTS]]
        options = [self._candidates(group) if n < _MAX_FAULTS else [] for n, group in enumerate(groups)]
        shares = {condition: queries.share_of(condition) for its in options for condition in its}
        formulas = {n: parts for n, lead in enumerate(leads) if (parts := self._formula(lead))}
        means = [queries.mean_of(field) for lead in leads if (field := self._averaged(lead))]
        fractions = [*shares.values(), *means, *(each.fraction for each in formulas.values())]
        self._cells = queries.cells(fractions, self._splits)
        cells, plain = {condition: self._cells[share] for condition, share in shares.items()}, self._cells[Fraction()]
        of_metrics = {n: self._by_formula(leads[n], formula) for n, formula in formulas.items()}
        # A user's metric says how the columns that it reads are to be weighed, as stalls are by sessions.
        of_fields = {f: found for n, found in of_metrics.items() if found.segment for f in formulas[n].fields}
        faults, probes = [], []
        for n, (group, its) in enumerate(zip(groups, options, strict=True)):
            lost = self._as_lost_rows(group, plain)
            condition = None if lost else _best(its, cells)
            faults.append(fault := _Fault(group, condition, cells[condition] if condition else plain))
            field = self._averaged(group[0])
            found = lost or of_metrics.get(n) or (field and of_fields.get(field)) or self._search(fault)
            probes.append(self._located(fault, found))
        return self._with_cooccurrences(faults, probes)

    def _formula(self, lead: Anomaly) -> "Formula | None":
        if not (sql := dict(self._spec.custom).get(lead.metric)):
            return None
        from headwater.diagnose.probes.formulas import formula

        return formula(self._rows, sql)

    def _averaged(self, lead: Anomaly) -> Field | None:
        """The field whose numbers have changed in size."""
        field = self._spec.field(lead.column or "")
        return field if field and not field.private and family_of(lead).is_of_size else None

    def _candidates(self, group: Sequence[Anomaly]) -> list[Condition]:
        field = self._spec.field(group[0].column or "")
        if not field:
            return []
        if family_of(group[0]) is Family.DUPLICATES:
            return [repeated(group[0], field)]
        mode = self._modes.get(field.name)
        return list(dict.fromkeys(c for anomaly in group for c in candidates(anomaly, field, self._healthy, mode)))

    def _as_lost_rows(self, group: Sequence[Anomaly], cells: list[Cell]) -> Finding | None:
        """Where a column's mix changed because a segment lost rows: too few for the row count to show it."""
        lead, total, usual = group[0], _total(cells), self._usual_rows
        is_of_categories = family_of(lead) is Family.MIX and not metric_of(lead).is_time_of_day
        if not is_of_categories or lead.segment or not usual or not total.healthy_denominator:
            return None
        if not losses.were_lost(total, [cell for cell in cells if cell.column == lead.column], usual):
            return None
        found = self._segment(Fraction(), Change(-1, is_total=True, scale=usual / total.healthy_denominator))
        return found if lead.column in dict(found.segment) else None

    def _segment(self, fraction: Fraction, change: Change, but_for: str | None = None) -> Finding:
        splits = [each for each in self._splits if each.name != but_for]
        return self._queries.segment(fraction, change, splits, self._cells[fraction])

    def _search(self, fault: _Fault) -> Finding | None:
        """By the bad rows where they can be told, and else by the mean or the count. None if there is no way to."""
        lead, condition, found = fault.anomalies[0], fault.condition, None
        if condition:
            change = Change(usual_share=_usual(condition, fault.cells))
            found = self._segment(self._queries.share_of(condition), change, condition.field.name)
        is_told = found and (found.segment or found.mostly) and not (found.breakdown and found.breakdown.is_mix_shift)
        if (field := self._averaged(lead)) and (mean := self._queries.mean_of(field)) in self._cells:
            total = _total(self._cells[mean])
            if total.healthy_denominator and not (is_told and _is_crisp(fault)):
                rose = total.numerator * total.healthy_denominator > total.healthy_numerator * total.denominator
                by_mean = self._segment(mean, Change(1 if rose else -1, f"the mean of {field.name}"))
                return by_mean if by_mean.segment or not found else found
        return found or self._by_count(fault)

    def _by_formula(self, lead: Anomaly, formula: "Formula") -> Finding:
        total, scale = _total(self._cells[formula.fraction]), None
        if formula.is_total and lead.left_band and total.healthy_numerator:
            missed = ((lead.observed or 0) - (lead.expected or 0)) * len(self._bad)
            scale = max((total.numerator - missed) / total.healthy_numerator, 0)
        found = self._segment(formula.fraction, Change(1 if lead.is_high else -1, lead.metric, formula.is_total, scale))
        return found._replace(breakdown=None) if any(field.private for field in formula.fields) else found

    def _located(self, fault: _Fault, found: Finding | None) -> Probe:
        lead, condition, index = fault.anomalies[0], fault.condition, self._spec.timeline.index
        own = condition.field.name if condition else None
        segment, mostly, breakdown = found or Finding()
        span = range(index(min(a.start for a in fault.anomalies)), index(max(a.last for a in fault.anomalies)) + 1)
        segment = segment or (lead.segment if all(each.segment == lead.segment for each in fault.anomalies) else ())
        key = self._spec.field(lead.column or "") if family_of(lead) is Family.DUPLICATES else None
        buckets = None if lead.deviation.rewritten else span
        sql = selecting(self._rows, buckets, segment, key or condition, self._queries.lookups)
        quoted = [name for name, _ in (*segment, *mostly)]
        quoted += [own] if own and condition and condition.value is not None and not condition.field.private else []
        if breakdown and breakdown.figure:
            formula = self._formula(replace(lead, metric=breakdown.figure))
            quoted += [field.name for field in formula.fields] if formula else [lead.column or ""]
        searched = found is not None and any(each.name != own for each in self._splits)
        probe = Probe(sql, searched, segment, mostly, crisp=_is_crisp(fault), quoted=tuple(quoted))
        return replace(probe, may_be_joined=found is not None and not segment, breakdown=breakdown)

    def _by_count(self, fault: _Fault) -> Finding | None:
        """For rows that are missing or doubled: against the count that was expected, spread as it was before."""
        total, lead = _total(fault.cells), fault.anomalies[0]
        counted = next((a for a in fault.anomalies if family_of(a) is Family.VOLUME and not a.segment), None)
        is_doubled = family_of(lead) is Family.DUPLICATES
        if not (total.healthy_denominator and total.denominator and lead.typical):
            return None
        if counted and not counted.left_band:  # a rule's bound is no forecast
            ratio = total.denominator / (
                self._usual_rows or total.healthy_denominator / len(self._healthy) * len(self._bad)
            )
        elif counted and counted.expected and counted.observed:
            ratio = counted.observed / counted.expected
        elif (is_doubled or metric_of(lead) is catalogue.VANISHED_VALUES) and lead.typical < 1:
            ratio = (1 - lead.typical) ** (-1 if is_doubled else 1)
        else:
            return None
        scale = total.denominator / ratio / total.healthy_denominator
        return self._segment(Fraction(), Change(1 if ratio > 1 else -1, is_total=True, scale=scale))

    def _with_cooccurrences(self, faults: list[_Fault], probes: list[Probe]) -> list[Probe]:
        told = {n: fault.condition for n, fault in enumerate(faults) if fault.condition}
        shares = [
            _total(faults[n].cells).numerator / max(_total(faults[n].cells).denominator, 1)
            for n in told
            if probes[n].crisp
        ]
        present = (pair for f in self._spec.fields for pair in states(f, self._bad[0], self._modes.get(f.name)))
        near = [
            (min(abs(share / each - 1) for each in shares), state)
            for state, share in present
            if any(0.15 * each < share < 1.3 * each for each in shares)
        ]
        others = [state for _, state in sorted(near, key=lambda pair: pair[0])[:_MAX_STATES]]
        if len(told) + len(others) < 2:
            return probes
        conditions, places = [*told.values(), *others], list(told)
        patterns, metrics = self._queries.patterns(conditions), [fault.anomalies[0].metric for fault in faults]
        for own, n in enumerate(places):
            name = conditions[own].field.name
            same = [
                conditions[other].field.name
                for other, m in enumerate(places)
                if m != n and cooccurrence.in_same_rows(patterns, own, other, metrics[n] == metrics[m])
            ]
            said = {name, *(column for column, value in probes[n].segment if value == NULL_LABEL)}
            rivals = [at for at in range(len(places), len(conditions)) if conditions[at].field.name not in said]
            chosen, exactly = cooccurrence.best_match(patterns, own, rivals if probes[n].crisp else ())
            found = tuple((conditions[at].field.name, conditions[at].state) for at in chosen)
            quoted = (*probes[n].quoted, *(conditions[at].field.name for at in chosen if conditions[at].value))
            probes[n] = replace(probes[n], same_rows=tuple(same), coincides_with=found, exactly=exactly, quoted=quoted)
        return probes


def _total(cells: Sequence[Cell]) -> Cell:
    return next(cell for cell in cells if cell.column is None)


def _usual(condition: Condition, cells: Sequence[Cell]) -> float:
    total = _total(cells)
    return total.healthy_numerator / total.healthy_denominator if total.healthy_denominator else condition.usual


def _precision(condition: Condition, cells: Sequence[Cell]) -> float:
    total = _total(cells)
    return 1 - _usual(condition, cells) * total.denominator / total.numerator if total.numerator else 0


def _is_crisp(fault: _Fault) -> bool:
    return fault.condition is not None and _precision(fault.condition, fault.cells) >= _CRISP


def _best(conditions: Sequence[Condition], cells: Mapping[Condition, list[Cell]]) -> Condition | None:
    """The leading anomaly's own test, such as "is blank", unless another fits clearly better."""
    fits = {condition: _fit(condition, cells[condition]) for condition in conditions}
    if not (best := max(fits.values(), default=0)):
        return None
    own = conditions[0]
    return own if own.value is None and fits[own] >= _AS_GOOD * best else max(fits, key=fits.__getitem__)


def _fit(condition: Condition, cells: Sequence[Cell]) -> float:
    """Many rows beyond the usual, and few that it would pick out anyway."""
    return _total(cells).numerator * max(_precision(condition, cells), 0) ** 2
