"""Settles which of a table's delimited files have no header, by comparing their first rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from headwater.model.data_names import is_column_name
from headwater.sources.files.columns import folded
from headwater.sources.files.first_row import FirstRow
from headwater.sources.files.header import Header

_MANY = 3


def headerless(headers: Mapping[int, Header], entry_points: Sequence[str]) -> Iterator[tuple[int, list[Header]]]:
    """Each such file, with the headers that the other files of its entry point have, the nearest earlier one first.

    Names are what other files start with too. A row that could be either is data where the others show other names.
    """
    named = _named(Counter(headers.values()))
    siblings: defaultdict[str, dict[int, Header]] = defaultdict(dict)
    for file, header in headers.items():
        siblings[entry_points[file]][file] = header
    for its in siblings.values():
        others = {file: header for file, header in its.items() if header in named}
        doubtful = {file: header for file, header in its.items() if header.first_row is FirstRow.EITHER}
        # Of two that could be either, the first is given the benefit of the doubt. Of many that all differ, none is.
        others = others or dict(list(doubtful.items())[: len(doubtful) < _MANY])
        for file in sorted(its.keys() - others.keys()):
            nearest = sorted(others, key=lambda other: (other > file, abs(other - file)))
            yield file, list(dict.fromkeys(others[other] for other in nearest))


def _named(files: Counter[Header]) -> set[Header]:
    """Those that plainly are names, that several files start with, or that share enough with these."""
    starts = Counter[tuple[str, ...]]()
    uses = Counter[str]()
    for header, count in files.items():
        if header.first_row in (FirstRow.NAMES, FirstRow.EITHER):
            starts[header.names] += count
            uses.update(map(folded, header.names * count))
    sure = {header for header in files if header.first_row is FirstRow.NAMES or starts[header.names] > 1}
    known = {folded(name) for header in sure for name in header.names}
    known |= {name for name, count in uses.items() if count > 1 and is_column_name(name)}
    enough = {FirstRow.EITHER: 0.5, FirstRow.LIKELY_DATA: 1}
    return sure | {
        header
        for header in files
        if header.first_row in enough
        and sum(folded(name) in known for name in header.names) >= enough[header.first_row] * len(header.names)
    }
