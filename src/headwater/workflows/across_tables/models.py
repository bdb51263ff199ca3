"""Holds each model that may have changed to its SQL, or failing that, to its ratio to a parent."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from headwater.detect.reconciliations import dismissals
from headwater.lineage.graph import Graph
from headwater.model.history import History
from headwater.model.reconciliations import Reconciliation
from headwater.relationships.models import ratios
from headwater.relationships.models.allowance import Allowance
from headwater.workflows.across_tables.model_check import ModelCheck
from headwater.workflows.across_tables.model_sql import against_its_sql
from headwater.workflows.across_tables.scanned import ScannedTables

_NEW_NORMAL = timedelta(days=8)  # by when a break of a ratio has been taken as normal, and is learned again


def reconcile_models(scanned: ScannedTables, graph: Graph, names: Collection[str]) -> None:
    """Those that have waited longest come first, since the budget may not cover them all."""
    known = [history for name in sorted(names) if (history := scanned.history(name)) and not history.error]
    allowance = Allowance(is_unlimited=scanned.scan.request.is_gate or scanned.scan.request.full)
    for history in sorted(known, key=_last_compared):
        new = tuple(_reconciliations(ModelCheck(scanned, graph, history), allowance))
        if new != history.reconciliations:
            is_news = _findings(new) != _findings(history.reconciliations)
            scanned.amend(str(history.ref), is_news, reconciliations=new)


def _last_compared(history: History) -> float:
    return min((each.compared_at.timestamp() for each in history.reconciliations if each.compared_at), default=0)


def _findings(some: Sequence[Reconciliation]) -> list[object]:
    return [(each.broken, each.is_ignored) for each in some if each.broken]


def _reconciliations(model: ModelCheck, allowance: Allowance) -> Iterator[Reconciliation]:
    def unless_dropped(before: Reconciliation, compare: Callable[[Reconciliation], Reconciliation]) -> Reconciliation:
        before = replace(before, is_ignored=model.ignores(before.statement))
        return before if before.is_ignored or dismissals(before, model.history.marks) else compare(before)

    if not (model.spec.kind.reads_rows and model.graph.parents(model.name)) or model.graph.is_view(model.name):
        return
    stored = {bool(each.parent): each for each in model.history.reconciliations}
    own = unless_dropped(stored.get(False, Reconciliation()), lambda its: against_its_sql(model, its, allowance))
    yield own
    is_compared = own.held and not own.unchecked
    if not is_compared and (ratio := _if_it_still_applies(model, stored.get(True)) or _steadiest(model, own)):
        yield unless_dropped(ratio, lambda its: _against_its_parent(model, its))


def _parents(model: ModelCheck) -> dict[str, History]:
    return {name: each for name, each in model.inputs.items() if ratios.have_same_periods(model.history, each)}


def _if_it_still_applies(model: ModelCheck, ratio: Reconciliation | None) -> Reconciliation | None:
    if not ratio or not (parent := _parents(model).get(ratio.parent or "")):
        return None
    has_lasted = any(each.since and model.now - each.since > _NEW_NORMAL for each in ratio.broken)
    if has_lasted and not model.blocks_on_soft and not dismissals(ratio, model.history.marks):
        return None
    sources = [parent.spec and parent.spec.field(each.source) for each in ratio.figures if each.source]
    is_valid = ratio.basis == model.basis and model.can_sum(ratio.figures) and all(e and not e.private for e in sources)
    return ratio if is_valid else None


def _steadiest(model: ModelCheck, own: Reconciliation) -> Reconciliation | None:
    if own.is_ignored or dismissals(own, model.history.marks) or not model.has_changed(own):
        return None
    edges, found = model.graph.edges_into(model.name), []
    for name, parent in _parents(model).items():
        figures = [e for e in ratios.steady_figures(model.history, parent, edges) if not model.ignores(e.column)]
        if any(each.ratio for each in figures):
            found.append(Reconciliation(name, model.basis, is_incremental=True, figures=tuple(figures)))
    return min(found, key=lambda its: min(each.tolerance for each in its.figures if each.ratio), default=None)


def _against_its_parent(model: ModelCheck, before: Reconciliation) -> Reconciliation:
    parent = model.inputs[before.parent or ""]
    if parent.error or parent.last_scan < model.now:
        return replace(before, unchecked=f"{parent.ref.name} was not measured with it")
    found = ratios.compared(model.history, parent, before.figures) if model.has_changed(before) else None
    return model.updated(replace(before, unchecked=None), found)
