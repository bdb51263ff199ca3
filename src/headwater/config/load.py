"""Reads headwater.yml into the settings' dataclasses. An error names the line, and the nearest valid key.

Finding lines, short forms and misspelt keys takes a walk over the YAML, which leaves a validation library only the
scalars. pydantic took 70 ms of every command for those, and msgspec refuses `yes`, `06:30` and `.5`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import yaml

from headwater.config.bounded_yaml import BoundedLoader, Refused
from headwater.config.operations import Channel
from headwater.config.scalars import scalar
from headwater.config.settings import FILE_NAME, NO_TIME_COLUMN, ColumnSettings, Settings, SourceSettings
from headwater.model.errors import ConfigError, UsageError
from headwater.model.names import nearest
from headwater.model.runs import JOBS
from headwater.model.spec import Role

MAX_BYTES = 1_000_000
MAX_VALUES, MAX_CHARACTERS = 200_000, 10_000_000
COLUMN_FLAGS = ("private", "ignore")
_Place = tuple[str | int, ...]


def load(path: Path) -> Settings:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{FILE_NAME} is larger than {MAX_BYTES:,} bytes", "use patterns to cover many tables")
        text = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{FILE_NAME} cannot be read: {error.strerror}", "check its permissions") from None
    return parse(text)


@lru_cache(maxsize=1)  # a server reads the file at each request
def parse(text: bytes) -> Settings:
    try:
        root = BoundedLoader(text, MAX_VALUES, MAX_CHARACTERS).get_single_node()
        settings: Settings = _read(root, Settings, ()) if root else Settings()
    except Refused as refusal:
        raise _error(refusal.line, refusal.problem, refusal.hint) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces, and quote values that have * or : in them"
        problem = re.sub(r"""^(found.*?) (['"]).{3,}\2""", r"\1", error.problem or "")  # it may quote a password
        raise _error(line, f"not valid YAML: {problem}", hint) from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{FILE_NAME} cannot be read: {error}".partition("\n")[0], "save it as UTF-8 text") from None
    except RecursionError:
        raise ConfigError(f"{FILE_NAME} is nested too deeply", "no setting is more than five levels down") from None
    return settings


def _read(node: yaml.Node, type_: Any, place: _Place, field: str | None = None) -> Any:
    if get_origin(type_) is tuple:
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        return tuple(_read(item, get_args(type_)[0], (*place, n)) for n, item in enumerate(items))
    if field == "has_columns" and isinstance(node, yaml.SequenceNode):
        return dict.fromkeys(_read(node, tuple[str, ...], place), "any")
    if get_origin(type_) is dict:
        entries = {} if _is_null(node) else _entries(node, None, place)
        return {key: _read(value, get_args(type_)[1], (*place, key)) for key, value in entries.items()}
    if is_dataclass(type_):
        return _section(node, type_, place)
    if not isinstance(node, yaml.ScalarNode):
        raise _error(_line(node), f"{_dotted(place)} takes one value", "write it on one line, after the colon")
    with _checking(node, place):
        return scalar(node.value, _as_written(type_), field)


def _section(node: yaml.Node, type_: Any, place: _Place) -> Any:
    known = _keys(type_)
    if isinstance(node, yaml.ScalarNode) and type_ in (SourceSettings, ColumnSettings, Channel):
        given = _short_form(node, type_, place)
    else:
        given = {}
        for key, value in ({} if _is_null(node) else _entries(node, known, place)).items():
            name = known[key].name
            given[name] = NO_TIME_COLUMN if _is_null(value) else _read(value, known[key].type, (*place, key), name)
    for key, each in known.items():
        if each.default is each.default_factory is MISSING and each.name not in given:
            raise _error(_line(node), f"{_dotted(place)} has no {key}", f"add `{key}:`")
    with _checking(node, place):
        return type_(**given)


def _entries(node: yaml.Node, known: dict[str, Field[Any]] | None, place: _Place) -> dict[str, yaml.Node]:
    """Those of a mapping and of what it merges in. A known key with nothing after it counts as not given."""
    if not isinstance(node, yaml.MappingNode):
        hint = "retype its non-breaking space" if "\xa0" in str(node.value) else "write `name: value` lines"
        raise _error(_line(node), f"{_dotted(place) or 'the file'} must be a mapping", hint)
    own: dict[str, yaml.Node] = {}
    merged: dict[str, yaml.Node] = {}
    for key_node, value in node.value:
        key, line = key_node.value, _line(key_node)
        if not isinstance(key, str):
            raise _error(line, "a key must be one name", "quote a name that starts with [ or {")
        is_bare = node.flow_style and _is_null(value) and value.start_mark.index == key_node.end_mark.index
        if is_bare and place[:1] in ((), ("sources",), ("alerts",)):  # it may be the end of a password
            raise _error(line, "an entry between { and } has no colon", "quote a value that has a comma in it")
        if key == "<<":
            for each in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                merged |= _entries(each, known, place)
        elif key in own:
            raise _error(line, f"{key} is given twice", "merge the two entries")
        elif place == ("sources",) and key == JOBS:
            raise _error(line, f"a source cannot be called {JOBS}", "that name is kept for the runs of jobs")
        elif place == ("sources",) and "." in key:
            raise _error(line, f"the source name {key} has a dot", "dots separate source.schema.table: use _")
        elif known and key not in known:
            raise _error(line, f"unknown key {key}", nearest(key, known, "key"))
        else:
            own[key] = value
    return merged | {
        key: value for key, value in own.items() if not (known and _is_null(value)) or key == "time_column"
    }


def _short_form(node: yaml.ScalarNode, type_: Any, place: _Place) -> dict[str, Any]:
    """A source may be just its path, a channel just its URL, and a column just its role or a flag."""
    word = node.value.lower()
    if type_ is SourceSettings:
        if _is_null(node) or not word:
            raise _error(_line(node), f"{_dotted(place)} has no path", "write it after the colon")
        return {"path": node.value}
    if type_ is Channel:
        return {"url": node.value}
    if word not in (*Role, *COLUMN_FLAGS):
        raise _error(_line(node), f"{_dotted(place)} is not valid", nearest(word, (*Role, *COLUMN_FLAGS), "choice"))
    return {word: True} if word in COLUMN_FLAGS else {"role": Role(word)}


@cache
def _keys(type_: Any) -> dict[str, Field[Any]]:
    return {each.metadata.get("alias", each.name): each for each in fields(type_)}


@cache
def _as_written(type_: Any) -> Any:
    """Of a union, the type to read. What may be text stays text, for its dataclass to interpret."""
    choices = get_args(type_) if get_origin(type_) in (Union, UnionType) else (type_,)
    return str if str in choices else next(each for each in choices if each is not NoneType)


@contextmanager
def _checking(node: yaml.Node, place: _Place) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise _error(_line(node), error.message, error.hint or "") from None
    except ValueError as error:
        raise _error(_line(node), f"{_dotted(place) or 'a setting'} is not valid", str(error)) from None


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _dotted(place: _Place) -> str:
    return ".".join(map(str, place))


def _error(line: int, problem: str, hint: str) -> ConfigError:
    return ConfigError(f"{FILE_NAME}, line {line}: {problem}", hint)
