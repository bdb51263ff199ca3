"""Settles which of a table's delimited files have no header, by comparing their first rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from headwater.sources.files.columns import folded
from headwater.sources.files.first_row import FirstRow
from headwater.sources.files.header import Header


def headerless(headers: Mapping[int, Header], entry_points: Sequence[str]) -> Iterator[tuple[int, list[Header]]]:
    """Each such file, with the headers that the other files of its entry point have, the nearest earlier one first.

    Names are what other files start with too. A row that could be either is data where the others show other names.
    """
    files = Counter(headers.values())
    uses = Counter[str]()
    for header, count in files.items():
        uses.update(
            dict.fromkeys(map(folded, header.names), count * (header.first_row in (FirstRow.NAMES, FirstRow.EITHER)))
        )
    named = {header for header in files if header.first_row is FirstRow.NAMES or _is_shared(header, uses)}
    siblings: defaultdict[str, dict[int, Header]] = defaultdict(dict)
    for file, header in headers.items():
        siblings[entry_points[file]][file] = header
    for its in siblings.values():
        others = {file: header for file, header in its.items() if header in named}
        doubtful = {file: header for file, header in its.items() if header.first_row is FirstRow.EITHER}
        # Two files may differ in their names, but of many that all differ, none has any.
        others = others or (doubtful if len(doubtful) < 3 else {})
        for file in sorted(its.keys() - others.keys()):
            nearest = sorted(others, key=lambda other: (other > file, abs(other - file)))
            yield file, list(dict.fromkeys(others[other] for other in nearest))


def _is_shared(header: Header, uses: Counter[str]) -> bool:
    if header.first_row is FirstRow.EITHER:
        return 2 * sum(uses[folded(name)] > 1 for name in header.names) >= len(header.names)
    return header.first_row is FirstRow.LIKELY_DATA and all(uses[folded(name)] for name in header.names)
