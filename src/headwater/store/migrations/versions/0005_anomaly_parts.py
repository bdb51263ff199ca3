"""An anomaly's fields are gathered into parts."""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_PARTS = {
    "deviation": ("strength", "furthest", "usual", "drift", "rewritten", "hint"),
    "extent": ("involves", "periods", "reverted"),
    "tracking": ("found_after", "repaired"),
}


def upgrade() -> None:
    _edit("anomalies", "finding", _split)
    _edit("tables", "marks", lambda marks: _split(*(mark["anomaly"] for mark in marks)))


def _edit(table: str, column: str, change: Callable[[Any], None]) -> None:
    """`change` alters a decoded JSON value in place."""
    connection, rows = op.get_bind(), []
    for id_, stored in connection.execute(sa.text(f"SELECT id, {column} FROM {table}")).all():
        if value := stored and json.loads(stored):
            change(value)
            rows.append({"id": id_, "value": json.dumps(value)})
    if rows:
        connection.execute(sa.text(f"UPDATE {table} SET {column} = :value WHERE id = :id"), rows)


def _rename(old: str, new: str, *values: dict[str, Any] | None) -> None:
    for value in values:
        if value and old in value:
            value[new] = value.pop(old)


def _split(*anomalies: dict[str, Any]) -> None:
    for anomaly in anomalies:
        for part, names in _PARTS.items():
            anomaly[part] = {name: anomaly.pop(name) for name in names if name in anomaly}
        _rename("hint", "faint", anomaly["deviation"])
        _rename("involves", "columns", anomaly["extent"])
