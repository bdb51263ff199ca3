"""How a model stands against its SQL, or against its ratio to a parent."""

from collections.abc import Collection, Iterator

from headwater.detect.reconciliations import dismissals, events_of
from headwater.model.history import History
from headwater.model.incidents import Anomaly
from headwater.model.phrases import counted, listing
from headwater.model.reconciliations import Figure, Reconciliation, Standing
from headwater.results.tables import RelationshipStatus

_NOTES = {
    Standing.PENDING: "differs in {}, which may be because its inputs have changed since it was built",
    Standing.OUTDATED: "keeps older figures in {}",
    Standing.EXPLAINED: "differs in {}, as it did from the start or since an incident upstream",
}


def reconciliation_status(its: Reconciliation, history: History, found: Collection[Anomaly]) -> RelationshipStatus:
    grain = history.spec.timeline.grain if history.spec and not its.is_whole else None
    state, notes = "holds", [its.unchecked, *_notes(its, grain)]
    if its.is_ignored:
        state, notes = "dropped", ["by ignore_relationships"]
    elif dismissals(its, history.marks):
        state, notes = "dropped", ["a break of it was marked as a false alarm"]
    elif any(each.metric in events_of(its) and not each.end for each in found):
        state = "broken"
    elif its.unchecked or not its.held:
        state = "unchecked"
    origin, at = f"made by {its.job}" if its.job else "found in the lineage", its.compared_at
    extent = f"in {counted(len(its.periods), grain)}" if grain else "whole"
    evidence = f"compared {extent} at {at:%H:%M} on {at.day} {at:%B %Y}" if at else "never compared"
    columns = tuple(each.column for each in its.held if each.column)
    note = "; ".join(filter(None, notes)) or None
    return RelationshipStatus(its.statement, columns, state, origin, evidence, note, its.sql)


def _notes(its: Reconciliation, grain: str | None) -> Iterator[str]:
    if waiting := [each for each in its.figures if each.ratio and each not in its.held]:
        yield f"not yet seen to agree in {_named(waiting)}"
    for age in sorted({each.oldest for each in its.held if each.oldest is not None}):
        young = [each for each in its.held if each.oldest == age]
        yield f"held in {_named(young)} only up to an age of {counted(age, grain or '')}"
    for standing, note in _NOTES.items():
        if count := sum(each.standing is standing for each in its.periods):
            yield note.format(counted(count, grain) if grain else "its totals")


def _named(figures: Collection[Figure]) -> str:
    return listing([each.column or "its rows" for each in figures])
