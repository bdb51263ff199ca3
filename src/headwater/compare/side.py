"""One of the two tables: how it is read, and how many rows have left its engine."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from headwater.config.settings import TableSettings
from headwater.model.errors import SourceError
from headwater.plan.inference.spec import infer_spec
from headwater.sources.base import Relation, Row

_SAMPLE_ROWS = 400  # enough to tell how a column is spelt. A scan's sample would be most of all that is moved


class Metered:
    """A relation that counts the rows that it returns, and keeps its samples small."""

    def __init__(self, relation: Relation) -> None:
        self._relation, self.moved = relation, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._relation, name)

    def query(self, sql: str) -> list[Row]:
        self.moved += len(found := self._relation.query(sql))
        return found

    def sample(self, columns: Sequence[str], size: int) -> str:
        return self._relation.sample(columns, min(size, _SAMPLE_ROWS))


class Side:
    def __init__(self, name: str, relation: Relation, settings: TableSettings, now: datetime) -> None:
        if not relation.columns:
            raise SourceError(f"{name} is empty, without even a header", "check the job that writes it")
        self.name, self.settings, self.meter = name, settings, Metered(relation)
        self.relation = cast(Relation, self.meter)
        self.trims_text = relation.trims_text
        self.columns = {column.name: column for column in relation.columns}
        read = [column for column in relation.columns if not settings.column(column.name).ignore]
        self.spec, _ = infer_spec(self.relation, read, name, replace(settings, grain=None), now, now)
