"""Which of some files that seem to be named after people are one table."""

from collections.abc import Callable, Mapping

from headwater.privacy.data_names import people_among, person_in
from headwater.sources.files.paths import AnyPath

ColumnsOf = Callable[[AnyPath], frozenset[str]]  # none, where a file does not tell

_FEW = 20  # among more names, so many people are no coincidence, and no file need be opened


def of_one_table(files: Mapping[str, AnyPath], columns_of: ColumnsOf) -> set[str]:
    """`files` has the first file under each name. Firms and places are called after people, but differ in columns."""
    people = people_among(files)
    if len(people) > _FEW:
        return people
    columns = {name: columns_of(files[name]) for name in sorted(people)}
    recognised = set(filter(person_in, people))
    # A file may lack columns that came later.
    fitting = {
        name
        for name, its in columns.items()
        if any(its <= columns[other] or its >= columns[other] for other in recognised - {name})
    }
    return fitting and fitting | recognised
