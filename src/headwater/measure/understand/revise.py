"""When a stored outline still stands, and what a new one keeps of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from headwater.config.settings import TableSettings
from headwater.measure import ledger
from headwater.measure.census import Census
from headwater.measure.understand.naming import is_time_name
from headwater.model.errors import ConfigError, SourceError
from headwater.model.history import History
from headwater.model.names import nearest
from headwater.model.outline import Field, Outline, Role
from headwater.model.privacy import is_private
from headwater.model.tables import Column

# Choices made on little data are made again once there is much more. Not otherwise: a fault must not change a role.
_GROWTH = 4
_FEW_ROWS, _FEW_ROWS_AS_A_WHOLE = 10_000, 100
_FEW_DAYS = 8


def still_valid(history: History, columns: Sequence[Column], settings: TableSettings) -> Outline | None:
    """The stored outline without the columns that are gone or have changed kind, or None if it must be drawn anew."""
    old = history.outline
    if not old or old.by_commit or old.settings != settings.fingerprint:
        return None
    kinds = {column.name: column.kind for column in columns}
    fields = tuple(f for f in old.fields if kinds.get(f.column) is f.kind or f.column in history.unmeasured)
    outline, known = replace(old, fields=fields), {field.column for field in old.fields}
    added = (column for column in columns if column.name not in known)
    has_new_time = not settings.time_column and any(c.kind.is_time or is_time_name(c.name) for c in added)
    if not (time := old.time_field):
        return None if has_new_time else outline
    if time.column not in kinds and not has_new_time and not old.whole:
        # Watching it in another way would throw away its history, for what is most likely a bad deployment.
        hint = f"restore it, or in headwater.yml set another time_column for {history.ref.name}, or none"
        raise SourceError(f"its time column {time.name} is gone", hint)
    return outline if outline.time_field else None


def lost_a_reading(outline: Outline, old: Outline | None, columns: Sequence[Column]) -> bool:
    """Whether a column that is still there has to be read in a new way, and so measured again."""
    lost = {field.column for field in old.fields if field not in outline.fields} if old else set()
    return any(column.name in lost for column in columns)


def outgrown(outline: Outline, census: Census, dated_files: bool) -> bool:
    rows, days = outline.based_on
    few_rows = _FEW_ROWS_AS_A_WHOLE if outline.whole else _FEW_ROWS
    if not dated_files and rows < few_rows and census.rows > _GROWTH * rows:
        return True
    if outline.whole:  # a first load looks like a table that holds only its latest
        return (census.latest or 0) - (census.earliest or 0) >= outline.timeline.grain.seconds
    return days < _FEW_DAYS and len(census.counts) >= max(2 * days, 1)


def reconciled(new: Outline, old: Outline | None) -> Outline:
    """What was private stays so until the user says otherwise, and a field that is read as before is unchanged.

    A column that comes as a private one of its kind goes may be that one under a new name.
    """
    before = {field.name: field for field in old.fields} if old else {}
    names = {field.name for field in new.fields}
    left = {field.kind for field in before.values() if field.private and field.name not in names}

    def kept(field: Field) -> Field:
        was = before.get(field.name)
        if not field.public and (was.private if was else field.kind in left):
            field = replace(field, private=True)
        return was if was and replace(field, lead_days=was.lead_days, fills_late=was.fills_late) == was else field

    return replace(new, fields=tuple(map(kept, new.fields)))


def with_privacy(history: History) -> History:
    """Purges the fields whose names are now known to be private, and were not when the outline was drawn up."""
    if not (outline := history.outline):
        return history
    exposed = (f for f in outline.fields if not (f.private or f.public or f.role in (Role.FLAG, Role.EMPTY)))
    if not (names := {field.name for field in exposed if is_private(history.ref.name, field.name, Counter())}):
        return history
    fields = tuple(replace(field, private=True) if field.name in names else field for field in outline.fields)
    return ledger.purged(replace(history, outline=replace(outline, fields=fields)), names)


def check_names(outline: Outline, history: History, named: Sequence[str]) -> None:
    """A misspelt name under `columns` could leave a private column exposed. One that was dropped is not misspelt."""
    known = {field.name for field in outline.fields}
    known |= {column.name for version in history.schemas for column in version.columns or ()}
    folded = {name.casefold() for name in known}
    open_ended = tuple(f"{field.name.casefold()}." for field in outline.fields if field.nested)
    for name in named:
        wanted = name.casefold()
        if (
            wanted not in folded
            and not wanted.startswith(open_ended)
            and not any(n.startswith(f"{wanted}.") for n in folded)
        ):
            message = f"headwater.yml names a column that {history.ref.name} does not have: {name}"
            raise ConfigError(message, nearest(name, known, "column"))
