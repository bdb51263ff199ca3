"""Whether a reference holds, and whether each parent has children too."""

from dataclasses import replace

from headwater.metrics.events import MISSING_KEYS, ORPHANS
from headwater.model.history import History
from headwater.model.learned_relationships import EXCEPTIONS, LearnedRelationship
from headwater.model.lineage import Node
from headwater.relationships import budget, violations
from headwater.relationships.references.candidates import MATCHED, Candidate
from headwater.relationships.references.join import End, Join

_HAS_CHILDREN = "found by following the reference"
_MANY_EXCEPTIONS = 0.05  # for one that is plainly meant. With any at all, a break is soft
_CHILDLESS_BY_CHANCE = 10  # parents
_PARENTS_A_BUCKET = 10  # with so many, the newest show whether children come with their parent or only in time


def reference(candidate: Candidate, child: End, parent: End) -> LearnedRelationship | None:
    if _is_too_large(child, parent):
        return None
    join, name = Join(child, parent), f"{parent.history.ref.name}.{parent.field.name}"
    suggested = _between(join, f"{child.field.name} refers to {name}", candidate.origin)
    counts = join.counts(budget.to_learn_from(child.rows, child.history))
    most = EXCEPTIONS if candidate.origin == MATCHED else _MANY_EXCEPTIONS
    return violations.adopted(replace(suggested, is_hard=candidate.is_sure, tolerance=most), counts, child.history)


def children(child: End, parent: End) -> LearnedRelationship | None:
    """Every product may have been sold by now, and yet a new one with no sales is no fault."""
    if _is_too_large(parent, child):
        return None
    parents, others = (end.history.table_counts[-1].rows for end in (parent, child))
    is_busy = parent.rows.spec.bucket_field and parent.history.buckets.usual_rows >= _PARENTS_A_BUCKET
    # If children fell on parents at random, those with none would be so many for each that has just one.
    if others < 0.9 * parents or not (is_busy or child.unrepeated() * parents / others >= _CHILDLESS_BY_CHANCE):
        return None
    join, table = Join(parent, child), child.history.ref.name
    suggested = _between(join, f"each {parent.field.name} has rows in {table}", _HAS_CHILDREN)
    return violations.adopted(suggested, join.counts(budget.to_learn_from(parent.rows, parent.history)), parent.history)


def _is_too_large(own: End, other: End) -> bool:
    read_whole = (other,) if own.rows.spec.bucket_field else (own, other)
    return any(budget.too_large(end.relation, end.history) for end in read_whole)


def is_to_a_key(relationship: LearnedRelationship) -> bool:
    """As against the other end of a reference, or one from a parent to its children."""
    return relationship.event == ORPHANS and relationship.origin != _HAS_CHILDREN


def _between(join: Join, statement: str, origin: str) -> LearnedRelationship:
    table, column = join.other.history.ref, join.other.field.name
    return LearnedRelationship(
        ORPHANS,
        statement,
        (join.own.field.name,),
        f"{table.name}.{column}",
        other=Node(str(table), column),
        origin=origin,
        sql=join.selecting(),
    )


def other_end(reference: LearnedRelationship, history: History) -> LearnedRelationship:
    """As the table that is referred to keeps it. The keys that it lacks are reported there."""
    assert reference.other and reference.other.column
    key, table = reference.other.column, history.ref
    theirs = f"{table.name}.{reference.columns[0]}"
    return LearnedRelationship(
        MISSING_KEYS,
        f"{theirs} refers to its {key}" if is_to_a_key(reference) else f"it has rows for each {theirs}",
        (key,),
        table.name,
        other=Node(str(table), reference.columns[0]),
        origin=reference.origin,
        evidence=reference.evidence,
        sql=reference.sql,
    )
