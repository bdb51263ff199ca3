"""Measures, judges and probes one table. It saves nothing."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime

from headwater.config.settings import TableSettings
from headwater.detect import freshness
from headwater.diagnose.suspects import with_suspects
from headwater.measure import ledger
from headwater.model.errors import HeadwaterError, QueryError, SourceError, UsageError
from headwater.model.files import FileReport
from headwater.model.history import YOUNG_BUCKETS, History
from headwater.model.incidents import Anomaly
from headwater.model.rezoning import rezoned
from headwater.model.rules import RuleKind
from headwater.model.tuning import Tuning
from headwater.sources.base import FileBacked, Relation
from headwater.workflows.locating.listing import Listing
from headwater.workflows.table import judge
from headwater.workflows.table.observe import Request, observe, with_schema
from headwater.workflows.table.probing import with_probes

_BEYOND_THE_ROWS = (RuleKind.FRESH_WITHIN, RuleKind.REFERENCES, RuleKind.MATCHES, RuleKind.SQL)


def examined(
    found: Listing, history: History, stored: Collection[Anomaly], request: Request, tuning: Tuning
) -> tuple[History, list[Anomaly], HeadwaterError | None]:
    """A table that cannot be measured keeps its history, and any change of schema that was seen first."""
    relation, error, before = None, None, history
    with ExitStack() as stack:
        try:
            _check_clock(history, request)
            if history.ref in found.tables or found.source.may_hide(history.ref):
                relation = stack.enter_context(found.source.open(history.ref))
                relation.on_query = request.note_query
                if request.is_gate and relation.change_signal_lags:  # it may not yet show the load before the gate
                    relation.change_signal = None
                history = with_schema(history, relation, request)
                history = _observed(relation, history, request)
                if request.planned is None and any(rule.matches for rule in request.settings.rules):
                    from headwater.workflows.compare import with_comparisons

                    history = with_comparisons(relation, history, before, request)
            else:
                history = replace(ledger.with_schema(history, None, request.clock), error=None)
        except (SourceError, UsageError) as failure:
            history, relation, error = replace(history, error=failure.message), None, failure
        if request.planned is not None:
            return history, [], error
        marks = (replace(m, anomaly=rezoned(m.anomaly, before.spec, history.spec)) for m in history.marks)
        history = replace(history, marks=tuple(marks))
        context = judge.contexts(history, request.settings, tuning)[0]
        since = _first_changed(before, history, stored) if request.is_gate and before.spec else None
        judged = judge.judge(history, request.settings, tuning, since, stored)
        judged = with_suspects(judged, stored, history, before.last_scan if before.spec else None)
        return history, with_probes(None if context.spec.by_commit else relation, context, judged, stored), error


def _observed(relation: Relation, history: History, request: Request) -> History:
    """A file that cannot be read is a finding, and the rest of its table is measured."""
    if not isinstance(relation, FileBacked):
        return replace(observe(relation, history, request), files=FileReport())
    relation.leave_out_bad_files()
    unread = relation.report(history.files).unread
    try:
        history = observe(relation, history, request)
    except QueryError:
        if relation.report(history.files).unread == unread:
            raise
        history = observe(relation, history, request)  # without the file that the engine stumbled on
    return ledger.with_files(history, relation.report(history.files), relation.dated_files)


def if_unchanged(
    found: Listing,
    history: History,
    stored: Collection[Anomaly],
    settings: TableSettings,
    tuning: Tuning,
    clock: datetime,
) -> History | None:
    """Its history as of now, if its rows are the same and the time that has passed changes no verdict."""
    reads_more = any(rule.kind in _BEYOND_THE_ROWS for rule in settings.rules) or any(c.error for c in history.checks)
    reads_more |= any(law.references for law in settings.laws)
    if reads_more or history.error or not history.token or not history.spec or history.ref not in found.tables:
        return None
    if any(each.token != history.token for each in history.live.values()):
        return None  # some have not been verified since it last changed
    after = ledger.with_look(replace(history, last_scan=clock))
    then, now = (judge.contexts(each, settings, tuning) for each in (history, after))
    if [(each.now, each.first_pending) for each in then] != [(each.now, each.first_pending) for each in now]:
        return None
    if found.source.change_signal(history.ref) != history.token:
        return None
    known = {(each.series, each.start, each.last) for each in stored}
    return after if all((g.series, g.start, g.last) in known for each in now for g in freshness.gaps(each)) else None


def _check_clock(history: History, request: Request) -> None:
    """By a clock that is far behind, measured rows would lie in the future, and go with their incidents."""
    if request.full or request.clock >= history.last_scan or not history.spec:
        return
    now = history.spec.timeline.index(request.clock)
    later = [bucket for index, bucket in history.buckets.items() if index > now]
    # A whole table's buckets are dated by the clock itself, so a single one may be from a scan when that was ahead.
    if len(later) > 1 if history.spec.whole else any(bucket.rows for bucket in later):
        raise SourceError(
            f"the clock says {request.clock:%Y-%m-%d %H:%M}, which is before rows that were already measured",
            "set the clock right; if it was wrong at the last scan instead, run `headwater scan --full`",
        )


def _first_changed(before: History, history: History, stored: Collection[Anomaly]) -> int | None:
    """The oldest bucket whose verdict can differ now: one that has changed, is young, or began an open anomaly."""
    if not history.spec or not before.spec or history.spec.fields != before.spec.fields:
        return None
    index, old = history.spec.timeline.index, before.buckets
    changed = [i for i, bucket in history.buckets.items() if i not in old or bucket.changed_at != old[i].changed_at]
    changed += [
        i for i, bucket in history.buckets.items() if i in old and bucket.since is None and bucket is not old[i]
    ]
    first = min([index(history.last_scan) - YOUNG_BUCKETS, *changed])
    return min([first, *(index(a.start) for a in stored if a.strength and (not a.end or index(a.last) >= first - 1))])
