"""The fields inside a column of JSON objects."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from headwater.model.privacy import is_private_value
from headwater.model.tables import MAX_DEPTH

Path = tuple[str, ...]
_MOST = 0.6
_MANY_DOCUMENTS = 100  # among this many, a key that only one has is data, such as an id, and not a field


def is_nested(values: Counter[str]) -> bool:
    """Whether the values are JSON objects or arrays."""
    return sum(n for value, n in values.items() if _document(value) is not None) > _MOST * values.total()


def leaves(values: Counter[str]) -> dict[Path, Counter[str]]:
    """Each field with its values as text, the commonest field first."""
    found: defaultdict[Path, Counter[str]] = defaultdict(Counter)
    for value, n in values.items():
        for path, leaf in _walk(_document(value), ()):
            found[path][leaf if isinstance(leaf, str) else json.dumps(leaf)] += n
    least = 2 if values.total() >= _MANY_DOCUMENTS else 1
    kept = [path for path in found if found[path].total() >= least and not any(map(is_private_value, path))]
    return {path: found[path] for path in sorted(kept, key=lambda path: (-found[path].total(), path))}


def _document(text: str) -> object:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _walk(value: object, path: Path) -> Iterator[tuple[Path, object]]:
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        for key, inner in value.items():
            if key.isprintable():
                yield from _walk(inner, (*path, key))
    elif path and value is not None:
        yield path, value
