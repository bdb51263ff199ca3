"""Observes a lake table without opening a data file. Nothing is saved here."""

from dataclasses import replace
from datetime import datetime

from headwater.config.settings import FILE_NAME, TableSettings
from headwater.measure import commits, ledger
from headwater.metrics import catalogue
from headwater.model.column_types import left_to_values, satisfies
from headwater.model.errors import ConfigError
from headwater.model.history import Check, History, TableCount
from headwater.model.names import nearest
from headwater.model.rules import TOTAL_ROWS, Rule, RuleKind
from headwater.model.spec import TableSpec
from headwater.model.timeline import Grain, Timeline
from headwater.plan.inference import revise
from headwater.sources.base import Lake

_UNCOUNTED = "its rows are not counted, since its metadata does not give their number exactly"
_NEED_ROWS = ("time_column", "where", "segment_by", "metrics", "laws")


def observe(lake: Lake, history: History, settings: TableSettings, clock: datetime) -> History:
    if needs := next((name for name in _NEED_ROWS if getattr(settings, name)), None):
        raise ConfigError(f"`{needs}` needs its rows, but it has `metadata_only`", f"take one out of {FILE_NAME}")
    timeline, old = Timeline(settings.grain or Grain.DAY, settings.timezone or "UTC"), history.spec
    spec = revise.reconciled(commits.spec_of(lake.schema().columns or (), history.ref.name, settings, timeline), old)
    if not old or old.basis != spec.basis:
        history = replace(history, buckets={}, table_counts=(), looks=(), rewrites=())
    first = min((timeline.index(each.at) for each in history.commits), default=timeline.index(clock))
    buckets = {index: bucket for index, bucket in history.buckets.items() if index < first}
    for index, bucket in commits.buckets_of(history.commits, spec, clock).items():
        before = history.buckets.get(index)
        is_same = before and (before.keys, before.numbers.tobytes()) == (bucket.keys, bucket.numbers.tobytes())
        buckets[index] = before if before and is_same else bucket
    rows = (
        history.table_counts[-1].rows if history.token == lake.change_signal and history.table_counts else lake.count()
    )
    history = replace(
        history if rows is None else ledger.with_table_count(history, TableCount(clock, rows)),
        spec=replace(spec, notes=(_UNCOUNTED,) * (rows is None)),
        buckets=buckets,
        unseen=commits.unseen(history.commits, timeline),
        checks=tuple(_check(rule, history, spec, rows) for rule in settings.rules),
        first_scan=min(history.first_scan, clock) if old else clock,
        last_scan=clock,
        scans=history.scans + 1,
        latest=max((each.at for each in history.commits if each.is_arrival), default=history.latest),
        token=lake.change_signal,
        error=None,
        unmeasured={},
    )
    history = ledger.purged(history, {field.name for field in spec.fields if field.private})
    return ledger.with_look(replace(history, table_counts=()) if rows is None else history)


def _needs_rows(rule: Rule, history: History) -> bool:
    """Whether a column's type allows values that the rule's does not, as text does those too long for `varchar(3)`."""
    types = {name.casefold(): type_ for name, type_ in rule.has_columns.items()}
    named = ((types.get(column.name.casefold()), column) for column in history.schemas[-1].columns or ())
    return any(type_ and satisfies(type_, column, None) and left_to_values(type_, column) for type_, column in named)


def _check(rule: Rule, history: History, spec: TableSpec, rows: int | None) -> Check:
    """A rule that metadata cannot answer must not pass."""
    fields = {field.name.casefold(): field for field in spec.fields}
    if wrong := next((name for name in rule.columns if name.casefold() not in fields), None):
        return Check(rule.key, error=f"there is no column {wrong}", hint=nearest(wrong, fields, "column"))
    its = [fields[name.casefold()] for name in rule.columns]
    measured = {metric.name for metric in catalogue.metrics_of(spec, next(iter(its), None))}
    is_known = (rule.metric or "").lower() in measured or (rule.metric == TOTAL_ROWS and rows is not None)
    is_in_schema = rule.kind is RuleKind.HAS_COLUMNS and not _needs_rows(rule, history)
    if is_known or is_in_schema or rule.kind is RuleKind.FRESH_WITHIN:
        return Check(rule.key, tuple(field.name for field in its))
    return Check(rule.key, error="it needs the table's rows", hint=f"take it or `metadata_only` out of {FILE_NAME}")
