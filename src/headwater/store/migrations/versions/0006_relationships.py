"""Each table keeps the relationships that were learned of it, and an anomaly's position says when it was found."""

import json
from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("tables", sa.Column("relationships", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("tables", sa.Column("row_changes", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("tables", sa.Column("reconciliations", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("tables", sa.Column("clock_shifts", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("buckets", sa.Column("point_fields", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("buckets", sa.Column("points", sa.LargeBinary()))
    for table in ("anomalies", "regroup_queue"):
        op.add_column(table, sa.Column("found_after", sa.Double()))
    connection = op.get_bind()
    _restatements(connection)
    stored = connection.execute(sa.text("SELECT id, finding FROM anomalies")).all()
    found = ((id_, json.loads(finding)["tracking"].get("found_after")) for id_, finding in stored)
    if rows := [{"id": id_, "at": datetime.fromisoformat(at).timestamp()} for id_, at in found if at]:
        connection.execute(sa.text("UPDATE anomalies SET found_after = :at WHERE id = :id"), rows)


def _restatements(connection: sa.Connection) -> None:
    """A rewrite gave one figure for all of a table's history, which each of its periods is now taken to have."""
    op.add_column("tables", sa.Column("settling", sa.Text(), nullable=False, server_default="{}"))
    counts = sa.text("SELECT number, row_count FROM bucket_counts WHERE table_id = :id AND row_count > 0 ORDER BY 1")
    for id_, rewrites in connection.execute(sa.text("SELECT id, rewrites FROM tables WHERE rewrites <> '[]'")).all():
        buckets, found = connection.execute(counts, {"id": id_}).all(), []
        for each in json.loads(rewrites):
            is_rate, periods = each["metric"].endswith("_rate"), []
            for bucket, rows in buckets:
                before, now = (each[side] * (rows if is_rate else 1) for side in ("before", "value"))
                changed = now - before if is_rate else rows
                periods.append({"bucket": bucket, "rows": rows, "changed": changed, "before": before, "now": now})
            times = {"after": each["after"], "began": each["seen"], "seen": each["seen"]}
            what = {"column": each["column"], "figure": each["metric"], "is_throughout": True, "lapses": True}
            found += [what | times | {"periods": periods}] if periods else []
        settling = {"id": id_, "settling": json.dumps({"restatements": found})}
        connection.execute(sa.text("UPDATE tables SET settling = :settling WHERE id = :id"), settling)
    op.drop_column("tables", "rewrites")
