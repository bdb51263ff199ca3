"""Every kind of table."""

from headwater.kinds.commits import COMMITS
from headwater.kinds.entities import ENTITIES
from headwater.kinds.events import EVENTS
from headwater.kinds.kind import TableKind, TableShape
from headwater.kinds.reference import REFERENCE
from headwater.kinds.runs import RUNS
from headwater.model.spec import KindTraits, TableSpec

# A table is of the first that recognises it.
_KINDS = {kind.traits.name: kind for kind in (RUNS, COMMITS, REFERENCE, ENTITIES, EVENTS)}


def recognised(shape: TableShape) -> KindTraits:
    return next(kind.traits for kind in _KINDS.values() if kind.recognises(shape))


def kind_of(spec: TableSpec) -> TableKind:
    return _KINDS[spec.kind.name]
