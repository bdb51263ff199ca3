"""Tables' columns take the names that the code has."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.alter_column("tables", "outline", new_column_name="spec")
    op.alter_column("tables", "tallies", new_column_name="table_counts")
