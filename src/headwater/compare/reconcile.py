"""A whole comparison: schemas, then periods, then rows."""

from collections.abc import Iterator, Sequence

from headwater.compare import findings, keys, narrowing, times
from headwater.compare.differences import Difference, differences
from headwater.compare.forms import Form, Pair
from headwater.compare.periods import by_period
from headwater.compare.schemas import paired
from headwater.compare.side import Side
from headwater.compare.tables import Tables
from headwater.model.comparison import Finding, Outcome, RowStatus, Terms
from headwater.model.errors import UsageError
from headwater.model.phrases import counted, percent
from headwater.model.timeline import Timeline

MAX_LISTED = 1000  # rows of each status


def reconcile(a: Side, b: Side, terms: Terms) -> Outcome:
    pairs, found = paired(a, b, terms)
    tables = _tables(a, b, pairs, terms)
    chosen = _key(tables, terms)
    key = chosen.pairs
    tables, ends_shifted, notes = times.surveyed(tables)
    horizons = list(times.horizons(tables, terms))
    if terms.lag and not horizons:
        raise UsageError("a lag needs a time column that both tables have", "set time_column, or leave the lag out")
    periods = by_period(tables, horizons, digests=tables.have_digests and not key)
    rows, share, shifted = list[Difference](), 1.0, {name: [offset] for name, offset in ends_shifted.items()}
    if key:
        tables = narrowing.with_rounding(tables, key, max(periods.rows))
        key, horizons = keys.named_key(tables, [pair.name for pair in key]), list(times.horizons(tables, terms))
        suspects = narrowing.suspects(tables.in_one_engine(), key, max(periods.rows))
        rows, share = list(differences(suspects, tables.pairs, key, horizons)), suspects.share
        shifted = {pair.name: shifted[pair.name] for pair in key if pair.name in shifted}
        shifted |= findings.offsets_in(tables.pairs, rows, min(periods.rows) if share == 1 else len(suspects.a))
        notes += _of_key(chosen, share)
    else:
        notes += _without_key(tables, periods.pending)
    named = list(findings.of_rows(tables, rows, share, shifted))
    # The rows have the last word: rounding can move a time into the next period, and so can a pending update.
    differing = periods.differing if not key or share < 1 or any(each.is_mismatch for each in named) else ()
    if not any(each.is_mismatch for each in named):
        named += findings.of_periods(tables, differing)
    if columns := {name for each in named if each.is_mismatch for name in each.columns}:
        named += findings.of_categories(tables, columns)
    found += (
        *findings.of_offsets(shifted if any(each.is_mismatch for each in named) else {}),
        *named,
        *notes,
        *_as_read(a, b),
    )
    by_status = {status: [row for row in rows if row.status is status] for status in RowStatus}
    return Outcome(
        *periods.rows,
        key=tuple(pair.name for pair in key),
        time_column=tables.time_column,
        findings=tuple(sorted(found, key=lambda finding: not finding.is_mismatch)),
        periods=differing,
        counts={status: len(its) for status, its in by_status.items()} if key else None,
        listed=tuple(row.listed(tables.pairs, key) for its in by_status.values() for row in its[:MAX_LISTED]),
        examined=share,
        moved=a.meter.moved + b.meter.moved,
    )


def _tables(a: Side, b: Side, pairs: Sequence[Pair], terms: Terms) -> Tables:
    """Both are read on one wall clock, and by the time column that a scan would choose for either."""
    zones = (terms.timezone, *(side.settings.timezone for side in (a, b) if side.settings.timezone != "UTC"))
    usable = [pair for pair in pairs if pair.form is Form.TIME and not pair.is_private]
    sides = sorted(enumerate((a, b)), key=lambda each: not each[1].settings.time_column)
    chosen = (pair.name for n, side in sides for pair in usable if pair.fields[n].name == side.spec.time_column)
    return Tables((a, b), tuple(pairs), Timeline(zone=next(filter(None, zones), "UTC")), next(chosen, None))


def _as_read(a: Side, b: Side) -> Iterator[Finding]:
    """What was left out of either, or assumed of it."""
    for letter, side in zip("AB", (a, b), strict=True):
        for note in (*side.relation.notes, *side.spec.notes):
            yield Finding("as_read", f"in {letter}, {note}", is_mismatch=False)


def _key(tables: Tables, terms: Terms) -> keys.Key:
    if tables.have_digests:
        return keys.chosen_key(tables, terms.key)
    if terms.key:
        raise UsageError(_refusal(tables), "leave the key out to compare schemas, counts and aggregates")
    return keys.Key()


def _refusal(tables: Tables) -> str:
    engines = (side.relation.dialect for side in tables.sides)
    return f"rows cannot be compared in {next(each.name for each in engines if 'SHARED_DIGEST' not in each.functions)}"


def _without_key(tables: Tables, pending: int) -> Iterator[Finding]:
    why = "no key was found, so rows were not compared: name one" if tables.have_digests else _refusal(tables)
    yield Finding("no_key", why, is_mismatch=False)
    if pending:
        says = f"B has yet to catch up on {counted(pending, tables.timeline.grain)} with rows newer than the lag"
        yield Finding("pending_periods", says, is_mismatch=False)


def _of_key(key: keys.Key, share: float) -> Iterator[Finding]:
    ours, theirs = key.repeats
    if ours or theirs:
        says = f"the key repeats in {counted(ours, 'row')} of A and {counted(theirs, 'row')} of B"
        yield Finding("repeated_keys", says, tuple(pair.name for pair in key.pairs), is_mismatch=False)
    if share < 1:
        says = f"too many rows differ to fetch them all: {percent(share)} were, and the rest are not listed"
        yield Finding("not_listed", says, is_mismatch=False)
