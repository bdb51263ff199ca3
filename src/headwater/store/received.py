"""OpenLineage events that were sent to the server."""

from datetime import datetime
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, true

from headwater.store.schema import received

_KEPT_RUNS = 20  # of each job. Its runs are kept apart, and for longer


def add(connection: Connection, subject: str, run: str, at: datetime, report: Any) -> bool:
    """False for a repeat."""
    digest = sha256(ascii(report).encode()).hexdigest()
    if connection.scalar(select(received.c.digest).where(received.c.digest == digest)):
        return False
    connection.execute(insert(received).values(digest=digest, subject=subject, run=run, at=at, report=report))
    return True


def trim(connection: Connection, subject: str) -> None:
    its = received.c.subject == subject
    runs = select(received.c.run).where(its).group_by(received.c.run).order_by(func.max(received.c.at).desc())
    if old := list(connection.scalars(runs.offset(_KEPT_RUNS))):
        connection.execute(delete(received).where(its, received.c.run.in_(old)))


def digests(connection: Connection) -> list[str]:
    return list(connection.scalars(select(received.c.digest).order_by(received.c.digest)))


def reports(connection: Connection, run: tuple[str, str] | None = None) -> list[Any]:
    """All of them, or those of one job's run."""
    chosen = (received.c.subject == run[0]) & (received.c.run == run[1]) if run else true()
    return list(connection.scalars(select(received.c.report).where(chosen).order_by(received.c.digest)))
