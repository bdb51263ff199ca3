"""Buckets' counts are kept apart from their measurements, tables have kinds, and the detector has checkpoints."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_RENAMED = {
    "outline": "spec",
    "tallies": "table_counts",
    "looks": "arrivals",
    "token": "change_signal",
    "let_go": "dropped",
}
# By the flag that used to say so. The first that is set counts.
_KINDS: dict[str, dict[str, Any]] = {
    "is_job": {"name": "runs", "arrives_late": False, "suits": ["job"]},
    "by_commit": {"name": "commits", "is_dated_by_write": True, "reads_rows": False},
    "whole": {
        "name": "reference",
        "is_snapshot": True,
        "warm_up_days": 0,
        "least_buckets": 3,
        "learned_after": 7,
        "suits": ["snapshot"],
    },
    "time_moves": {"name": "entities", "is_dated_by_write": True},
}


def upgrade() -> None:
    for old, new in _RENAMED.items():
        op.alter_column("tables", old, new_column_name=new)
    _name_kinds()
    op.create_table(
        "bucket_counts",
        sa.Column("table_id", sa.Integer(), sa.ForeignKey("tables.id"), primary_key=True),
        sa.Column("number", sa.BigInteger(), primary_key=True),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.Column("measured_at", sa.Double(), nullable=False),
        sa.Column("change_signal", sa.Text()),
        sa.Column("earlier", sa.Text(), nullable=False),
        sa.Column("expired", sa.Boolean(), nullable=False),
        sa.Column("since", sa.Text()),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO bucket_counts SELECT table_id, number, row_count, measured_at, token, earlier, expired, since"
        " FROM buckets WHERE segment = '' AND draft_until = ''"
    )
    op.drop_column("buckets", "token")
    op.drop_column("buckets", "expired")
    op.create_table(
        "checkpoints",
        sa.Column("table_id", sa.Integer(), sa.ForeignKey("tables.id"), primary_key=True),
        sa.Column("number", sa.BigInteger(), primary_key=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
    )


def _name_kinds() -> None:
    connection = op.get_bind()
    for id_, stored in connection.execute(sa.text("SELECT id, spec FROM tables")).all():
        if spec := stored and json.loads(stored):
            kinds = [kind for flag, kind in _KINDS.items() if spec.pop(flag, False)]
            spec["kind"] = kinds[0] if kinds else {"name": "events"}
            connection.execute(
                sa.text("UPDATE tables SET spec = :spec WHERE id = :id"), {"spec": json.dumps(spec), "id": id_}
            )
