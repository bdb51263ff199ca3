"""Settles which of a table's delimited files have no header, by comparing their first rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from headwater.sources.files.columns import folded
from headwater.sources.files.first_row import FirstRow
from headwater.sources.files.header import Header

_MANY = 3


def headerless(headers: Mapping[int, Header], entry_points: Sequence[str]) -> Iterator[tuple[int, list[Header]]]:
    """Each such file, with the headers that the other files of its entry point have, the nearest earlier one first."""
    siblings: defaultdict[str, dict[int, Header]] = defaultdict(dict)
    for file, header in headers.items():
        siblings[entry_points[file]][file] = header
    for its in siblings.values():
        named = _named(list(its.values()))
        others = {file: header for file, header in its.items() if header.names in named}
        for file in sorted(its.keys() - others.keys()):
            nearest = sorted(others, key=lambda other: (other > file, abs(other - file)))
            yield file, list(dict.fromkeys(others[other] for other in nearest))


def _named(files: Sequence[Header]) -> set[tuple[str, ...]]:
    """The first rows that are headers. Each is held against those that have a better claim."""
    starts: defaultdict[tuple[str, ...], list[Header]] = defaultdict(list)
    for header in files:
        if header.first_row is not FirstRow.DATA:
            starts[header.names].append(header)
    uses = Counter(folded(name) for names in starts for name in names)
    named: set[tuple[str, ...]] = set()
    known: set[str] = set()
    widths: set[int] = set()
    for its in sorted(starts.values(), key=_claim):
        names, looks = set(map(folded, its[0].names)), its[0].first_row
        shares = len(names & known) > (len(names) // 2 if looks is FirstRow.LIKELY_DATA else 0)
        if _is_plainly_a_header(its) or shares:
            is_header = True
        elif len(names) in widths:
            is_header = False
        elif len(its) > 1 or looks is FirstRow.LIKELY_DATA:
            is_header = len(its) > 1
        elif named:
            is_header = looks is FirstRow.LIKELY_NAMES
        else:  # of many rows that all differ, only the first can be a header, as in a file that was split
            is_header = len(starts) < _MANY or (its[0] is files[0] and looks is FirstRow.LIKELY_NAMES)
            is_header |= all(2 * uses[name] > len(starts) for name in map(folded, its[0].names[:2]))  # they begin alike
        if is_header:
            named.add(its[0].names)
            known |= names
            widths.add(len(names))
    return named


def _is_plainly_a_header(its: Sequence[Header]) -> bool:
    """A header stays as the rows below it change. Snapshots of one table repeat their first two rows together."""
    return its[0].first_row is FirstRow.NAMES or len({each.next_row for each in its}) > 1


def _claim(its: Sequence[Header]) -> tuple[bool, int, bool]:
    """The best comes first, and of equals the earliest."""
    return not _is_plainly_a_header(its), -len(its), its[0].first_row is FirstRow.LIKELY_DATA
