"""An anomaly's fields are gathered into parts, and some stored names become plainer."""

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
    _edit("tables", "spec", _spec)
    _edit("tables", "schemas", lambda versions: _typed(*(c for each in versions for c in each["columns"] or ())))
    _edit("tables", "files", lambda files: _rename("token", "change_signal", *files.get("notes", ())))
    op.rename_table("sightings", "watermarks")
    op.rename_table("timeline", "activity")
    for column in ("incident", "routed"):
        op.drop_index(f"ix_timeline_{column}", "activity")
        op.create_index(f"ix_activity_{column}", "activity", [column])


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
        _rename("company", "coincides_with", anomaly.get("probe"))


def _spec(spec: dict[str, Any]) -> None:
    _rename("laws", "relationships", spec)
    _typed(*spec["fields"])


def _typed(*columns: dict[str, Any]) -> None:
    _rename("kind", "logical_type", *columns)
