"""A table's learned relationships, with how each stands."""

from collections.abc import Collection

from sqlalchemy import Connection

from headwater.metrics.events import event_of
from headwater.model.history import History
from headwater.model.incidents import Anomaly
from headwater.model.learned_relationships import Blame, LearnedRelationship
from headwater.model.phrases import counted
from headwater.results.tables import RelationshipStatus
from headwater.store import anomalies, histories
from headwater.workflows.views.reconciliations import reconciliation_status


def relationship_statuses(connection: Connection, name: str) -> list[RelationshipStatus]:
    stored = histories.load(connection, name)
    assert stored
    found = anomalies.of_tables(connection, [stored.id]).values()
    history = stored.history
    learned = [_status(each, history, found) for each in history.relationships.learned]
    return [*learned, *(reconciliation_status(each, history, found) for each in history.reconciliations)]


def _status(relationship: LearnedRelationship, history: History, found: Collection[Anomaly]) -> RelationshipStatus:
    state, note = "holds", relationship.unchecked
    if relationship.is_ignored:
        state, note = "dropped", "the settings ignore it, or state it as a rule or a law"
    elif relationship.dismissals(history.marks):
        state, note = "dropped", "a break of it was marked as a false alarm"
    elif broken := [each for each in found if relationship.is_broken_by(each) and each.awaits_repair]:
        rows = sum((each.observed if event_of(each).fades else each.typical) or 0 for each in broken)
        state, note = "broken", f"it is now broken by {counted(round(rows), 'row')}"
    elif relationship.other and any(each.blame is Blame.OTHER for each in relationship.violations):
        state, note = "broken", f"{relationship.other.table} lacks the rows"
    elif relationship.unchecked and (not relationship.counted_at or relationship.counted_at < history.last_scan):
        state = "unchecked"
    words = relationship.statement, relationship.columns, state, relationship.origin, str(relationship.evidence)
    return RelationshipStatus(*words, note, relationship.sql)
