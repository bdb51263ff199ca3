"""Lineage of one script, with no project: tables keep the names that the script gives them."""

from pathlib import Path

from headwater.lineage.batch import Script, read_batch
from headwater.lineage.catalog import Catalog
from headwater.lineage.files import Unreadable, read_json, read_text
from headwater.lineage.sql import MAX_SQL_BYTES
from headwater.model.errors import UsageError
from headwater.model.lineage import Lineage
from headwater.model.tables import Column, LogicalType, TableRef

_SCHEMA_HINT = 'a schema file is JSON like {"db.table": {"column": "type"}}'


def read_standalone(path: Path, dialect: str | None, schema: Path | None = None) -> Lineage:
    catalog = _catalog(schema) if schema else Catalog()
    try:
        text = read_text(path, MAX_SQL_BYTES)
    except Unreadable as error:
        raise UsageError(f"{path} {error.message}", "give one file of SQL") from None
    return read_batch([Script(path.name, "sql", text, dialect, path.stem)], catalog, as_written=True)[0]


def _catalog(path: Path) -> Catalog:
    try:
        tables = read_json(path)
    except Unreadable as error:
        raise UsageError(str(error.problem(str(path))), _SCHEMA_HINT) from None
    if not isinstance(tables, dict):
        raise UsageError(f"{path} does not hold a mapping of tables", _SCHEMA_HINT)
    for name, columns in tables.items():
        if not isinstance(columns, dict) or not all(isinstance(each, str | None) for each in columns.values()):
            raise UsageError(f"{path}: {name} is not a mapping of columns to types", _SCHEMA_HINT)
    return Catalog(
        {
            _ref(name): [Column(column, type_ or "", LogicalType.OTHER) for column, type_ in columns.items()]
            for name, columns in tables.items()
        }
    )


def _ref(name: str) -> TableRef:
    *qualifiers, table = name.split(".")
    return TableRef(".".join(qualifiers[:-1]), qualifiers[-1] if qualifiers else "main", table)
