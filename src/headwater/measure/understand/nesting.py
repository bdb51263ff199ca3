"""The fields inside a column of JSON objects."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from headwater.model.data_names import data_keys
from headwater.model.privacy import is_private_value
from headwater.model.tables import MAX_DEPTH

Path = tuple[str, ...]
_MOST = 0.6
_MANY_DOCUMENTS = 100  # among this many, a key that only one has is data, such as an id, and not a field


def is_nested(values: Counter[str]) -> bool:
    """Whether the values are JSON objects or arrays."""
    return sum(n for value, n in values.items() if _document(value) is not None) > _MOST * values.total()


def leaves(values: Counter[str]) -> dict[Path, Counter[str]]:
    """Each field with its values as text, the commonest field first. A map is one field, since its keys are data."""
    found = dict(_leaves([(_document(value), n) for value, n in values.items()], ()))
    least = 2 if values.total() >= _MANY_DOCUMENTS else 1
    kept = [path for path in found if path and found[path].total() >= least]
    return {path: found[path] for path in sorted(kept, key=lambda path: (-found[path].total(), path))}


def _document(text: str) -> object:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _leaves(values: Sequence[tuple[object, int]], path: Path) -> Iterator[tuple[Path, Counter[str]]]:
    """`values` are those at one path, each with its count."""
    objects = [(value, n) for value, n in values if isinstance(value, dict) and len(path) < MAX_DEPTH]
    inner: defaultdict[str, list[tuple[object, int]]] = defaultdict(list)
    for each, n in objects:
        for key, value in each.items():
            inner[key].append((value, n))
    uses = {key: sum(n for _, n in its) for key, its in inner.items()}
    data = data_keys(uses, sum(n for _, n in objects), max((len(each) for each, _ in objects), default=0))
    fields = [key for key in inner if key not in data and key.isprintable() and not is_private_value(key)]
    is_whole = not objects or (data and not fields)
    own = Counter[str]()
    for value, n in values if path else ():
        if value is not None and (is_whole or not isinstance(value, dict)):
            own[value if isinstance(value, str) else json.dumps(value)] += n
    if own:
        yield path, own
    for key in fields:
        yield from _leaves(inner[key], (*path, key))
