"""Tables gain a report on their files, and each is judged again, since what is hard has changed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("tables", sa.Column("files", sa.Text(), nullable=False, server_default="{}"))
    op.execute("UPDATE tables SET judged_by = NULL")  # or an unchanged table would keep its old verdicts
