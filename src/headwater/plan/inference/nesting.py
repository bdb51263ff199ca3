"""The fields inside a column of JSON objects."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from headwater.model.tables import MAX_DEPTH
from headwater.privacy import is_private_value
from headwater.privacy.data_names import data_keys

Path = tuple[str, ...]
_MOST = 0.6
_MANY_DOCUMENTS = 100  # among this many, a key that only one has is data, such as an id, and not a field


def is_nested(values: Counter[str]) -> bool:
    """Whether the values are JSON objects or arrays."""
    return sum(n for value, n in values.items() if _document(value) is not None) > _MOST * values.total()


def leaves(
    column: str, values: Counter[str], is_wanted: Callable[[str], bool]
) -> tuple[dict[Path, Counter[str]], bool]:
    """Each field with its values as text, the commonest field first, and whether any key was left out as data.

    A map is one field, since its keys are data. A key that `is_wanted` by its dotted name is a field in any case.
    """
    every = list(_leaves([(_document(value), n) for value, n in values.items()], (column,), is_wanted))
    found = {path[1:]: its for path, its in every if its}
    least = 2 if values.total() >= _MANY_DOCUMENTS else 1
    kept = [path for path in found if path and found[path].total() >= least]
    ranked = sorted(kept, key=lambda path: (-found[path].total(), path))
    return {path: found[path] for path in ranked}, any(its is None for _, its in every)


def _document(text: str) -> object:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _leaves(
    values: Sequence[tuple[object, int]], path: Path, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[Path, Counter[str] | None]]:
    """`values` are those at one path, each with its count. The path starts with the column. None stands for data."""
    objects = [(value, n) for value, n in values if isinstance(value, dict) and len(path) <= MAX_DEPTH]
    inner: defaultdict[str, list[tuple[object, int]]] = defaultdict(list)
    for each, n in objects:
        for key, value in each.items():
            inner[key].append((value, n))
    uses = {key: sum(n for _, n in its) for key, its in inner.items()}
    widest = max((len(each) for each, _ in objects), default=0)
    data = data_keys(uses, sum(n for _, n in objects), widest, path[-1])
    if data := {key for key in data if not is_wanted(".".join((*path, key)))}:
        yield path, None
    fields = [key for key in inner if key not in data and key.isprintable() and not is_private_value(key)]
    is_whole = not objects or (data and not fields)
    own = Counter[str]()
    for value, n in values if len(path) > 1 else ():
        if value is not None and (is_whole or not isinstance(value, dict)):
            own[value if isinstance(value, str) else json.dumps(value)] += n
    if own:
        yield path, own
    for key in fields:
        yield from _leaves(inner[key], (*path, key), is_wanted)
