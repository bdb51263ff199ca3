"""A profile of one table or of several, and the sentences that tell it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from headwater.model.names import short_name
from headwater.model.phrases import counted, listing, number, percent
from headwater.model.rules import Rule
from headwater.profile.findings import ColumnProfile, Dependency, Inclusion, Suggestion, TableProfile, Value
from headwater.results.base import Cells, Records, Result, moment, plain
from headwater.results.sparkline import sparkline

_TOLD = 8


@dataclass(frozen=True, repr=False)
class Profile(Result):
    tables: Sequence[TableProfile]
    inclusions: Sequence[Inclusion]  # the likeliest foreign keys first
    unsearched: Sequence[str]

    arrow_schema = "table, name, type, true_type, domain, nulls int64, distinct int64, mean double, stddev double"

    def to_dict(self) -> dict[str, Any]:
        """One table's findings are at the top, and those of several under `tables`."""
        tables = list(map(_plain, self.tables))
        top = tables[0] if len(tables) == 1 else {"tables": tables}
        inclusions = [
            {"from": {"table": each.table, "column": each.column}}
            | {"to": {"table": each.parent_table, "column": each.parent_column}}
            | {"score": each.score, "rows": each.rows, "orphans": each.orphans}
            for each in self.inclusions
        ]
        return top | {
            "inclusion_dependencies": inclusions,
            "unsearched": [*top.get("unsearched", ()), *self.unsearched],
        }

    def records(self) -> Records:
        return [vars(column) | {"table": table.name} for table in self.tables for column in table.columns]

    def caption(self) -> str:
        return headline(self.tables[0]) if len(self.tables) == 1 else f"Profiled {counted(len(self.tables), 'table')}."

    def cells(self) -> Cells:
        if len(self.tables) == 1:
            return column_cells(self.tables[0])
        names = self._names()
        return [
            {"table": names[each.name], "rows": f"{each.rows:,}", "columns": str(len(each.columns))}
            | {"key": ", ".join(each.keys[0]) if each.keys else ""}
            for each in self.tables
        ]

    def sections(self) -> dict[str, list[str]]:
        """The findings across columns and tables, under their headings. Long lists are cut short."""
        found = {k: _cut(list(v), _TOLD) for k, v in _sections(self.tables[0]).items()} if len(self.tables) == 1 else {}
        names = self._names()
        found["Likely foreign keys"] = _cut([_referring(each, names) for each in self.inclusions], 4 * _TOLD)
        found["Not searched"] = _cut([*self._told(lambda table: table.unsearched), *self.unsearched], _TOLD)
        found["Notes"] = _cut(self._told(lambda table: table.notes), 4 * _TOLD)
        return {heading: lines for heading, lines in found.items() if lines}

    def _told(self, notes: Callable[[TableProfile], Sequence[str]]) -> list[str]:
        """Each note once, with the tables that it is about."""
        names, whose = self._names(), dict[str, list[str]]()
        for table in self.tables:
            for note in notes(table):
                whose.setdefault(note, []).append(names[table.name])
        return [note if len(self.tables) == 1 else f"{listing(its, 3)}: {note}" for note, its in whose.items()]

    def _names(self) -> dict[str, str]:
        """Each table's short name, unless another here has the same."""
        full = {each.name for each in self.tables} | {each.parent_table for each in self.inclusions}
        uses = Counter(map(short_name, full))
        return {name: short_name(name) if uses[short_name(name)] == 1 else name for name in full}

    @property
    def additions(self) -> dict[str, list[tuple[str, dict[str, Any], str]]]:
        """The suggestions for each table, as headwater.yml takes them."""
        return {each.name: list(map(_addition, each.suggestions)) for each in self.tables if each.suggestions}


def headline(table: TableProfile) -> str:
    sampled = f" Shapes are of {table.sampled_rows:,} sampled rows." * (table.sampled_rows < table.rows)
    return f"{table.name}: {counted(table.rows, 'row')}, {counted(len(table.columns), 'column')}.{sampled}"


def column_cells(table: TableProfile) -> Cells:
    return [
        {
            "column": each.name,
            "holds": holds(each),
            "nulls": percent(each.nulls / table.rows) if each.nulls * 2000 > table.rows else f"{each.nulls or ''}",
            "distinct": f"{'~' * (not each.is_distinct_exact)}{each.distinct:,}",
            "histogram": sparkline([share for _, _, share in each.histogram]),
            "values": described(each),
        }
        for each in table.columns
    ]


def holds(column: ColumnProfile) -> str:
    unreadable = f", but for {column.unreadable:,}" * bool(column.unreadable)
    return f"{column.domain or column.true_type}{unreadable}{', private' * column.private}"


def described(column: ColumnProfile) -> str:
    if column.min is not None and column.max is not None and column.role not in ("category", "flag"):
        median = (
            f", median {shown(dict(column.quantiles)[0.5])}" if column.quantiles and column.mean is not None else ""
        )
        return f"{shown(column.min)} to {shown(column.max)}{median}" if column.min != column.max else shown(column.min)
    is_common = bool(column.values) and column.values[0][1] >= 0.02
    shares = column.values if is_common else column.patterns
    said = ", ".join(f"{text[:24]} {percent(share)}" for text, share in shares[:3])
    return said if is_common or not said else f"like {said}"


def shown(value: Value) -> str:
    return moment(value) if isinstance(value, datetime) else str(value) if isinstance(value, int) else number(value)


def _sections(table: TableProfile) -> dict[str, Iterator[str]]:
    def either(column: str, value: str | None) -> str:
        return f"{column} is {'null' if value is None else repr(value)}"

    def pairs(values: Sequence[tuple[str, float]]) -> str:
        return ", ".join(f"{name} {number(value)}" for name, value in values)

    return {
        "Keys": (" with ".join(key) for key in table.keys),
        "Dependencies": _dependencies(table),
        "Correlations": (f"{' and '.join(c.columns)}: {c.value:.2f} ({c.measure})" for c in table.correlations),
        "Association rules": (
            f"where {' and '.join(either(*pair) for pair in a.when)}, {either(*a.then)}"
            f" in {percent(a.confidence)} of {counted(a.rows, 'row')}"
            for a in table.associations
        ),
        "Orderings": (f"{o.lesser} <= {o.greater}{_but(o.violations)}" for o in table.orderings),
        "Clusters": (f"{percent(c.share)} of rows, around {pairs(c.medians)}" for c in table.clusters),
        "Outlying rows": (f"{' '.join(o.key) + ': ' if o.key else ''}{pairs(o.values)}" for o in table.outliers),
    }


def _dependencies(table: TableProfile) -> Iterator[str]:
    """Those on one determinant are told together, and those that could not but hold are left to the JSON."""
    together: dict[tuple[tuple[str, ...], int], list[str]] = {}
    for each in (*table.dependencies, *table.approximate_dependencies):
        if each.is_telling:
            together.setdefault((each.determinant, each.violations), []).append(each.column)
    for (by, violations), columns in sorted(together.items(), key=lambda pair: (len(pair[0][0]), pair[0][1])):
        says = f"{' with '.join(by)} determines" if by else "the same in every row:"
        yield f"{says} {listing(columns, 6)}{_but(violations)}"


def _but(violations: int) -> str:
    return f", but for {counted(violations, 'row')}" * bool(violations)


def _referring(each: Inclusion, names: Mapping[str, str]) -> str:
    orphans = "orphans not counted" if each.orphans is None else counted(each.orphans, "orphan")
    child, parent = f"{names[each.table]}.{each.column}", f"{names[each.parent_table]}.{each.parent_column}"
    return f"{child} is in {parent}: {orphans}, score {each.score:.2f}"


def _cut(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"and {len(lines) - most:,} more, which the JSON lists"]


def _addition(suggestion: Suggestion) -> tuple[str, dict[str, Any], str]:
    what = suggestion.what
    given = {each.name: value for each in fields(what) if (value := getattr(what, each.name)) != each.default}
    item = {name: plain(value) for name, value in given.items() if value != {}}
    return "rules" if isinstance(what, Rule) else "laws", item, suggestion.evidence


def _plain(table: TableProfile) -> dict[str, Any]:
    def dependency(each: Dependency) -> dict[str, Any]:
        return {"from": list(each.determinant), "to": each.column}

    suggestions = ({key[:-1]: item, "evidence": why} for key, item, why in map(_addition, table.suggestions))
    own = ("dependencies", "approximate_dependencies", "suggestions")
    return {
        **{name: plain(value) for name, value in vars(table).items() if name not in own},
        "functional_dependencies": list(map(dependency, table.dependencies)),
        "approximate_dependencies": [
            dependency(d) | {"violations": d.violations} for d in table.approximate_dependencies
        ],
        "suggestions": list(suggestions),
    }
