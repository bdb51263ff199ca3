"""Names what the differences amount to."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from headwater.compare.differences import Difference
from headwater.compare.forms import Form, Pair, numeric
from headwater.compare.tables import Reader, Tables
from headwater.compare.times import updated_at, zone_offset
from headwater.model.comparison import Finding, Period, RowStatus
from headwater.model.phrases import counted, listing
from headwater.model.spec import Role
from headwater.model.timeline import HOUR

_SAYS = {
    "missing_rows": "B lacks {rows}",
    "hard_deletes": "B has {rows} that A does not: hard deletes that never reached B, or stray inserts",
    "duplicate_keys": "B has {rows} more than A under keys that both have",
    "dropped_updates": "B missed updates to {rows}, where {updated} is later in A: {columns}",
    "silent_changes": "{rows} changed without {updated} moving: {columns}",
    "newer_in_copy": "B has a later {updated} than A in {rows}: {columns}",
    "changed_rows": "{rows} changed: {columns}",
    "pending_rows": "B has yet to catch up on {rows} newer than the lag",
}
_BY_STATUS = {
    RowStatus.MISSING: "missing_rows",
    RowStatus.EXTRA: "hard_deletes",
    RowStatus.DUPLICATE: "duplicate_keys",
    RowStatus.PENDING: "pending_rows",
}
_MAX_VALUES, _MAX_CATEGORIES = 100, 5  # each category takes a query
_OFFSET_ROWS, _MOST = 3, 0.9


def of_rows(tables: Tables, found: Sequence[Difference], share: float, shifted: Collection[str]) -> Iterator[Finding]:
    """Where only a share of the rows was fetched, counts are estimates."""
    pairs, updated = tables.pairs, updated_at(tables)
    place = pairs.index(updated) if updated and updated.name not in shifted else None
    groups: dict[str, list[Difference]] = {kind: [] for kind in _SAYS}
    for each in found:
        groups[_BY_STATUS.get(each.status) or _kind_of_change(each, place)].append(each)
    for kind, group in (item for item in groups.items() if item[1]):
        changed = Counter(n for each in group for n in each.changed)
        columns = [pairs[n].name for n, _ in changed.most_common()]
        count = len(group) if share == 1 else int(float(f"{len(group) / share:.2g}"))
        says = _SAYS[kind].format(
            rows=f"{'about ' * (share < 1)}{counted(count, 'row')}",
            updated=updated and updated.name,
            columns=listing(columns or [""], 6),
        )
        yield Finding(kind, says, tuple(columns), count, is_mismatch=kind != "pending_rows")


def _kind_of_change(change: Difference, updated: int | None) -> str:
    if updated is None:
        return "changed_rows"
    if updated not in change.changed:
        return "silent_changes"
    a, b = numeric(change.a[updated]), numeric(change.b[updated])
    return "dropped_updates" if b is None or (a is not None and a > b) else "newer_in_copy"


def offsets_in(pairs: Sequence[Pair], found: Sequence[Difference], fetched: int) -> dict[str, list[int]]:
    """The columns that are shifted by a zone's offset, or by two that daylight saving sets an hour apart."""
    shifted = {}
    for n, pair in ((n, pair) for n, pair in enumerate(pairs) if pair.form is Form.TIME):
        times = ((numeric(each.a[n]), numeric(each.b[n])) for each in found if n in each.changed)
        seen = Counter(zone_offset(float(b - a)) for a, b in times if a is not None and b is not None)
        common = [offset for offset, _ in seen.most_common(2)]
        common = [offset for offset in common if common[0] and offset and abs(offset - common[0]) in (0, HOUR)]
        # A few updates that each came an hour later are no time zone.
        enough = max(_OFFSET_ROWS, _MOST * seen.total(), fetched / 2)
        if sum(seen[offset] for offset in common) >= enough:
            shifted[pair.name] = sorted(common, key=abs)
    return shifted


def of_offsets(shifted: Mapping[str, Sequence[int]]) -> Iterator[Finding]:
    for name, offsets in shifted.items():
        hours = " or ".join(f"{abs(offset) / HOUR:g}" for offset in offsets)
        way = "later" if offsets[0] > 0 else "earlier"
        says = f"{name} is {hours} hour{'s' * (hours != '1')} {way} in B: a time-zone offset"
        yield Finding("time_zone_offset", says, (name,))


def of_periods(tables: Tables, periods: Sequence[Period]) -> Iterator[Finding]:
    def where(some: Sequence[Period]) -> str:
        return f" in {counted(len(some), tables.timeline.grain)}" if tables.time_column else ""

    if uneven := [period for period in periods if period.rows_a != period.rows_b]:
        rows = sum(abs(period.rows_a - period.rows_b) for period in uneven)
        yield Finding("row_counts", f"the counts differ by {counted(rows, 'row')}{where(uneven)}", rows=rows)
    if others := [period for period in periods if period.aggregates]:
        columns = tuple(dict.fromkeys(each.column for period in others for each in period.aggregates))
        yield Finding("aggregates", f"the aggregates of {listing(columns, 6)} differ{where(others)}", columns)
    if rest := [period for period in periods if period.rows_a == period.rows_b and not period.aggregates]:
        yield Finding("checksums", f"rows differ{where(rest)}, though each column's aggregates agree")


def of_categories(tables: Tables, columns: Collection[str]) -> Iterator[Finding]:
    """For those of the differing columns that hold a few known values."""

    def sql(pair: Pair, reader: Reader) -> str:
        return f"SELECT DISTINCT {reader.text(pair)} FROM {reader.item([pair])} AS r LIMIT {_MAX_VALUES}"

    texts = (pair for pair in tables.pairs if pair.name in columns and pair.form is Form.TEXT)
    for pair in [p for p in texts if {Role.CATEGORY, Role.FLAG} & {f.role for f in p.fields}][:_MAX_CATEGORIES]:
        a, b = ({value for (value,) in rows} for rows in tables.ask(partial(sql, pair)))
        only = {side: sorted(values - {None}) for side, values in (("A", a - b), ("B", b - a)) if values - {None}}
        if only and max(len(a), len(b)) < _MAX_VALUES:
            says = " and ".join(f"{counted(len(values), 'value')} only in {side}" for side, values in only.items())
            shown = (f"{listing([repr(pair.shown(v)) for v in values])} in {side}" for side, values in only.items())
            values = None if pair.is_private else "; ".join(shown)
            yield Finding("enum_values", f"{pair.name} has {says}", (pair.name,), values=values)
