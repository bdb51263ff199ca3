"""Keeps a table's own relationships up to date at a scan: it counts those that it has, and looks for new ones."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase

from headwater.config.settings import TableSettings
from headwater.measure.request import TableRequest
from headwater.measure.rows import Rows
from headwater.metrics.events import ORPHANS, REPEATED_KEY, WRONG_MAPPING
from headwater.model.history import History
from headwater.model.learned_relationships import LearnedRelationship, Relationships
from headwater.model.spec import Role
from headwater.relationships.own_key import has_a_band, late_rows
from headwater.sources.base import Relation

_GROWTH, _ENOUGH_ROWS = 4, 100_000  # what was searched for in few rows is searched for again in many more


def with_relationships(relation: Relation, history: History, request: TableRequest) -> History:
    """For a history that has just been measured. A table with nothing to count or to search imports nothing."""
    spec, before, settings = history.spec, history.relationships, request.settings
    if not spec or not spec.kind.reads_rows or not history.buckets.live:
        return history
    rows, size = Rows(relation, spec.without(history.unmeasured)), history.table_counts[-1].rows
    dated_by = tuple(filter(spec.field, (*spec.dated_key, *spec.closing)))
    # To a rename, perhaps, or since it is now taken for another kind of table.
    lost = [each for each in before.learned if dated_by != before.dated_by or not all(map(spec.field, each.columns))]
    # A reference is dropped at both of its ends together, across tables.
    kept = [as_set(each, settings) for each in before.learned if each.other or each not in lost]
    own = [each for each in kept if not (each.other or each.is_ignored)]
    own = [each for each in own if not has_a_band(each, rows.spec) or each.violations or late_rows(history)]
    is_back = any(each not in before.learned for each in own)  # from being ignored
    if own and (request.full or is_back or any(each.changed_at == request.clock for each in history.buckets.values())):
        from headwater.relationships.within_table import recounted

        counted = dict(recounted(own, rows, history, request.full))
        kept = [counted.get(each.identity, each) for each in kept]
    fields = sum(field.role is not Role.EMPTY for field in rows.spec.fields)
    has_grown = fields > before.searched_fields or _GROWTH * before.searched_rows < min(size, _GROWTH * _ENOUGH_ROWS)
    if not (has_grown or lost or dated_by != before.dated_by):
        return replace(history, relationships=replace(before, learned=tuple(kept), searched_fields=fields))
    from headwater.relationships.within_table import learned

    new = [as_set(each, settings) for each in learned(rows, history, kept)]
    return replace(history, relationships=Relationships((*kept, *new), size, fields, dated_by=dated_by))


def as_set(relationship: LearnedRelationship, settings: TableSettings) -> LearnedRelationship:
    """One that a rule or a law already states is left to that, with its own tolerance and severity."""
    stated = [
        *((ORPHANS, rule.columns) for rule in settings.rules if rule.references),
        *((ORPHANS, law.columns) for law in settings.laws if law.references),
        *((WRONG_MAPPING, law.columns) for law in settings.laws if law.follows_from),
        *((REPEATED_KEY, rule.columns) for rule in settings.rules if rule.unique),
    ]
    own = relationship.event, set(map(str.casefold, relationship.columns))
    is_stated = any(own == (event, set(map(str.casefold, columns))) for event, columns in stated)
    return replace(relationship, is_ignored=is_stated or is_ignored(relationship, settings.ignore_relationships))


def is_ignored(relationship: LearnedRelationship, patterns: Collection[str]) -> bool:
    """A pattern is its statement, or one of its columns."""
    names = [each.casefold() for each in (relationship.statement, *relationship.columns)]
    return any(fnmatchcase(name, pattern.casefold()) for pattern in patterns for name in names)
