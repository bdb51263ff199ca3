"""What all results share."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from headwater.model.timeline import iso

if TYPE_CHECKING:
    import pyarrow as pa

Item = TypeVar("Item")
Cells = list[dict[str, str]]
Records = list[dict[str, Any]]
_SHOWN_ROWS = 200
# Control characters but for tabs and line ends, those that reorder text, and those that UTF-8 or XML cannot hold.
_CONTROL = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]|\r(?!\n)"
)


class Result:
    arrow_schema = ""  # each column's name, and its type if that is not a string

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        raise NotImplementedError

    def cells(self) -> Cells:
        """A row of text an item, under its headings, for people to read."""
        raise NotImplementedError

    def records(self) -> Records:
        """The rows of its Arrow table."""
        raise NotImplementedError

    def to_arrow(self) -> "pa.Table":
        """The same columns and types, whether or not there are rows."""
        import pyarrow as pa

        special = {"time": pa.timestamp("s", "UTC"), "strings": pa.list_(pa.string())}
        types = {name: special.get(t) or pa.type_for_alias(t) for name, t in arrow_types(self.arrow_schema).items()}
        return pa.Table.from_pylist(self.records(), pa.schema(types))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def caption(self) -> str:
        return type(self).__name__

    def _repr_html_(self) -> str:
        from html import escape

        rows = self.cells()
        left = 'style="text-align:left"'
        head = "".join(f"<th {left}>{escape(heading)}</th>" for heading in (rows[0] if rows else ()))
        body = ("".join(f"<td {left}>{escape(cell)}</td>" for cell in row.values()) for row in rows[:_SHOWN_ROWS])
        more = f"<p>and {len(rows) - _SHOWN_ROWS:,} more</p>" * (len(rows) > _SHOWN_ROWS)
        table = (
            f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(f'<tr>{row}</tr>' for row in body)}</tbody></table>"
        )
        whole = without_controls(f"<p>{escape(self.caption())}</p>{table * bool(rows)}{more}")
        return f'<div class="tex2jax_ignore mathjax_ignore">{whole}</div>'  # or a pair of $ in the data is typeset

    def __repr__(self) -> str:
        rows = ["  ".join(row.values()) for row in self.cells()[:_SHOWN_ROWS]]
        return "\n".join(map(printable, (self.caption(), *rows)))


class Listing(Result, Sequence[Item], Generic[Item]):
    def __init__(self, items: Sequence[Item], total: int | None = None) -> None:
        self._items = tuple(items)
        self.total = len(items) if total is None else total  # more than its length, where it is one page of a list

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def records(self) -> Records:
        return [vars(item) for item in self]


def arrow_types(schema: str) -> dict[str, str]:
    return {name: type_ or "string" for name, _, type_ in (each.partition(" ") for each in schema.split(", "))}


def plain(value: Any) -> Any:
    """A value as strict JSON holds it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, date):
        return iso(value) if isinstance(value, datetime) else value.isoformat()
    return plain_dict(value if isinstance(value, Mapping) else vars(value))


def plain_dict(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: plain(item) for key, item in values.items()}


def printable(text: str) -> str:
    """Names and values come from the data, and must not drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def without_controls(document: str) -> str:
    """The same for a whole page, which keeps its lines. People print a report's file in a terminal too."""
    return _CONTROL.sub(lambda found: printable(found[0]), document)


def moment(value: datetime | None) -> str:
    return "" if value is None else f"{value.year:04}-{value:%m-%d %H:%M}".removesuffix(" 00:00")
