"""Overrides, and the record of each breaker's changes of state."""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, func, insert, select, update

from headwater.model.verdicts import Override, Transition
from headwater.store.codec import decoder, encode
from headwater.store.schema import overrides, transitions

_MOST_PARAMETERS = 10_000


def add_override(connection: Connection, override: Override) -> None:
    connection.execute(insert(overrides).values(override=encode(override)))


def every_override(connection: Connection) -> list[Override]:
    return list(map(decoder(Override), connection.scalars(select(overrides.c.override).order_by(overrides.c.id))))


def in_force(connection: Connection, now: datetime) -> list[Override]:
    return [each for each in every_override(connection) if each.start <= now < each.end]


def note_state(connection: Connection, transition: Transition) -> None:
    """Only if it differs from the last one noted."""
    its = select(transitions.c.transition).where(transitions.c.subject == transition.subject)
    last = connection.scalar(its.order_by(transitions.c.id.desc()).limit(1))
    if not last or (last["state"], last["would_be"]) != (transition.state, transition.would_be):
        connection.execute(
            insert(transitions).values(subject=transition.subject, seen=transition.at, transition=encode(transition))
        )


def conceal(connection: Connection, table: str, columns: Collection[str]) -> None:
    """For columns that have just become private: a cause that names one may quote its values."""
    if not columns:
        return
    about, named = f"{table}: ", re.compile(rf"(?<!\w)({'|'.join(map(re.escape, columns))})(?!\w)", re.IGNORECASE)
    for id_, stored in connection.execute(select(transitions.c.id, transitions.c.transition)).all():
        if found := named.search(stored["cause"].partition(about)[2]):
            safe = replace(decoder(Transition)(stored), cause=f"{about}something about {found[1]}, which is private")
            connection.execute(update(transitions).where(transitions.c.id == id_).values(transition=encode(safe)))


def page(connection: Connection, newest_first: bool, offset: int, limit: int | None) -> tuple[list[Transition], int]:
    """With how many there are in all."""
    ordered = select(transitions.c.transition).order_by(transitions.c.id.desc() if newest_first else transitions.c.id)
    found = list(map(decoder(Transition), connection.scalars(ordered.offset(offset).limit(limit))))
    return found, connection.scalar(select(func.count()).select_from(transitions)) or 0


def states(connection: Connection, subjects: Collection[str] | None) -> dict[str, Transition]:
    """The last that was noted of each of these, or of all."""
    last = select(func.max(transitions.c.id)).group_by(transitions.c.subject)
    if subjects is not None and len(subjects) <= _MOST_PARAMETERS:
        last = last.where(transitions.c.subject.in_(subjects))
    found = connection.scalars(select(transitions.c.transition).where(transitions.c.id.in_(last)))
    latest = {each.subject: each for each in map(decoder(Transition), found)}
    return latest if subjects is None else {name: latest[name] for name in subjects if name in latest}
