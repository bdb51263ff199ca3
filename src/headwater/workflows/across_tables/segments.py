"""Looks for the segment of each fault that has none yet, also among the columns of the tables that it refers to."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from headwater.detect.relationships import breaks
from headwater.diagnose.probes.breaks import of_failing_rows, of_lost_rows
from headwater.measure.lookups import Lookup
from headwater.measure.rows import Rows
from headwater.metrics.events import MISSING_KEYS, ORPHANS
from headwater.model.errors import SourceError
from headwater.model.history import History
from headwater.model.learned_relationships import Blame, LearnedRelationship
from headwater.model.spec import Role, Segment
from headwater.relationships import budget
from headwater.relationships.declaration import RowType, Scope
from headwater.relationships.references.adoption import is_to_a_key
from headwater.relationships.references.join import Join
from headwater.relationships.registry import TYPES
from headwater.store import anomalies, histories
from headwater.workflows.across_tables.references import opened
from headwater.workflows.across_tables.scanned import ScannedTables
from headwater.workflows.runner.probes import with_probes
from headwater.workflows.runner.steps import context_of

_MOST_PARENTS, _MOST_LABELS = 3, 8


def locate_breaks(tables: ScannedTables, name: str) -> None:
    """Each is looked at again when its number of rows has changed."""
    if not (history := tables.history(name)):
        return
    learned = list(history.relationships.learned)
    for place, each in enumerate(learned):
        found = breaks(each, [its for its in each.violations if its.blame is Blame.OWN], history)
        size = sum(its.excess for run in found for its in run)
        if size != each.located_in:
            with suppress(SourceError):
                segment = _segment(tables, history, each, [its.bucket for its in found[-1]]) if found else ()
                learned[place] = replace(each, segment=segment, located_in=size)
    if tuple(learned) != history.relationships.learned:
        is_news = [each.segment for each in learned] != [each.segment for each in history.relationships.learned]
        tables.amend(name, is_news, relationships=replace(history.relationships, learned=tuple(learned)))


def _segment(tables: ScannedTables, history: History, broken: LearnedRelationship, buckets: Sequence[int]) -> Segment:
    if broken.event == ORPHANS:
        return _of_orphans(tables, history, broken, buckets)
    if broken.event == MISSING_KEYS:
        return _of_missing_keys(tables, history, broken)
    if not isinstance(type_ := TYPES.get(broken.event), RowType):
        return ()
    with opened(tables, history, broken.columns[0]) as end:
        fields = Scope(end.rows, 0).fields(broken)
        test = end.rows.dialect.render(type_.fails(broken, [end.rows.symbols(each)["x"] for each in fields]))
        return of_failing_rows(end.rows, history, buckets, fields, test, _lookups(tables, end.rows, history))


def _of_orphans(tables: ScannedTables, own: History, reference: LearnedRelationship, buckets: Sequence[int]) -> Segment:
    if not (reference.other and (other := tables.history(reference.other.table))):
        return ()
    with opened(tables, own, reference.columns[0]) as child, opened(tables, other, reference.other.column) as parent:
        lookup = Join(child, parent).lookup
        lookups = [lookup, *_lookups(tables, child.rows, own, but=reference)]
        test = f"{lookup.key} IS NULL AND {child.rows.symbols(child.field)['raw']} IS NOT NULL"
        return of_failing_rows(child.rows, own, buckets, [child.field], test, lookups)


def _of_missing_keys(tables: ScannedTables, history: History, missing: LearnedRelationship) -> Segment:
    """The rows that are gone show by what is left, or by the rows that refer to them."""
    assert missing.other and history.spec
    other, here = tables.history(missing.other.table), (str(history.ref), missing.columns[0])
    its = other.relationships.learned if other else ()
    reference = next(
        (e for e in its if e.event == ORPHANS and e.other and (e.other.table, e.other.column) == here), None
    )
    if not (other and other.spec and reference):
        return ()
    buckets = [each.bucket for each in reference.violations if each.blame is Blame.OTHER]
    if history.spec.bucket_field and is_to_a_key(reference):
        with opened(tables, other, reference.columns[0]) as child, opened(tables, history, here[1]) as parent:
            lost = Join(child, parent).orphans(buckets if other.spec.bucket_field else None).distinct
            lookups = _lookups(tables, parent.rows, history)
            if segment := of_lost_rows(parent.rows, history, missing.violations[0].bucket, lost, lookups):
                return segment
    found = _of_orphans(tables, other, reference, buckets) if buckets else ()
    # Two joins away, a name would not say whose it is.
    return tuple((f"{other.ref.name}.{name}", value) for name, value in found if other.spec.field(name))


def locate_anomalies(tables: ScannedTables, name: str) -> None:
    """For the anomalies that no column of their own table has confined."""
    store = tables.scan.store
    history = tables.history(name)
    if not (history and history.spec and any(map(is_to_a_key, history.relationships.learned))):
        return
    with store.reading() as connection:
        stored = histories.some(connection, [name])[name]
        before = anomalies.of_tables(connection, [stored.id])
    found = list(before.values())
    settled = [each for each in found if not (each.probe and each.probe.may_be_joined)]
    with suppress(SourceError), tables.open(history) as relation:
        lookups = _lookups(tables, Rows(relation, history.spec.without(history.unmeasured)), history)
        if lookups:
            found = with_probes(relation, context_of(history, tables.settings_of(name), found), found, settled, lookups)
    done = [replace(a, probe=replace(a.probe, may_be_joined=False)) if a.probe else a for a in found]
    with store.writing() as connection:
        if anomalies.of_tables(connection, [stored.id]) == before:
            anomalies.exchange(connection, stored.id, before, done)


def _lookups(
    tables: ScannedTables, rows: Rows, history: History, but: LearnedRelationship | None = None
) -> list[Lookup]:
    """Of the small tables that it refers to. Their numbers begin at 1, to leave 0 to the reference in question."""
    found: list[Lookup] = []
    for each in (e for e in history.relationships.learned if is_to_a_key(e) and e is not but):
        other, field = each.other and tables.history(each.other.table), rows.spec.field(each.columns[0])
        if not (each.other and other and other.spec and field) or len(found) == _MOST_PARENTS:
            continue
        private = tables.settings_of(each.other.table).column
        labels = [
            f for f in other.spec.fields if f.role is Role.CATEGORY and not (f.private or private(f.name).private)
        ]
        if labels:
            with opened(tables, other, each.other.column) as parent:
                if budget.is_small(parent.relation, other):
                    its = labels[:_MOST_LABELS]
                    found.append(Lookup(rows, field, parent.rows, parent.field, its, other.ref.name, len(found) + 1))
    return found
