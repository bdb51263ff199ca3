"""Reads headwater.yml. An error names the line, and the nearest valid key."""

import re
import unicodedata
from dataclasses import MISSING, fields, is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_args, get_origin
from zoneinfo import ZoneInfo, available_timezones

import yaml
from pydantic import TypeAdapter, ValidationError

from headwater.config.bounded_yaml import BoundedLoader, Refused
from headwater.config.operations import Channel
from headwater.config.settings import FILE_NAME, NO_TIME_COLUMN, ColumnSettings, Settings, SourceSettings
from headwater.model.errors import ConfigError, UsageError
from headwater.model.names import nearest
from headwater.model.outline import Role
from headwater.model.runs import JOBS
from headwater.model.timeline import parse_duration, parse_moment
from headwater.model.tuning import LEARNED

MAX_BYTES = 1_000_000
MAX_VALUES, MAX_CHARACTERS = 200_000, 10_000_000
DURATIONS = (
    "max_silence",
    "max_duration",
    "fresh_within",
    "every",
    "timeout",
    "lock_timeout",
    "max_lag",
    "lag",
    "retention",
)
_WORDS = (
    "grain",
    "role",
    "date_order",
    "decimal",
    "sensitivity",
    "model",
    "severity",
    "block_on",
    "on_unknown",
    "days",
    "without",
    "dimension",
)
_FLAGS = ("private", "ignore")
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
    reader = _Reader()
    try:
        root = BoundedLoader(text, MAX_VALUES, MAX_CHARACTERS).get_single_node()
        return _validator().validate_python(reader.read(root, Settings, ()) if root else {})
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
    except ValidationError as error:
        first = error.errors()[0]
        line = reader.lines.get(first["loc"]) or reader.lines.get(first["loc"][:-1], 1)
        raise _error(
            line,
            f"{_dotted(first['loc']) or 'a setting'} is not valid",
            first["msg"].replace("Input", "it").removeprefix("Value error, "),
        ) from None


@cache
def _validator() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


class _Reader:
    """Walks the YAML beside the settings' types. Scalars stay text, so that `no` or `3:00` means what was typed."""

    def __init__(self) -> None:
        self.lines: dict[_Place, int] = {}

    def read(self, node: yaml.Node, type_: Any, place: _Place) -> Any:
        line = self.lines[place] = node.start_mark.line + 1
        if get_origin(type_) is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            return [self.read(item, get_args(type_)[0], (*place, n)) for n, item in enumerate(items)]
        if isinstance(node, yaml.ScalarNode) and type_ in (SourceSettings, ColumnSettings, Channel):
            return _spelt_out(node, type_, place)
        if isinstance(node, yaml.SequenceNode) and place[-1:] == ("has_columns",):
            return dict.fromkeys(self.read(node, tuple[str, ...], place), "any")
        if is_dataclass(type_) or get_origin(type_) is dict:
            return {} if _is_null(node) else self._mapping(node, type_, place)
        if not isinstance(node, yaml.ScalarNode):
            raise _error(line, f"{_dotted(place)} takes one value", "write it on one line, after the colon")
        return _scalar(node.value, place, line)

    def _mapping(self, node: yaml.Node, type_: Any, place: _Place) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            line = node.start_mark.line + 1
            hint = "retype its non-breaking space" if "\xa0" in str(node.value) else "write `name: value` lines"
            raise _error(line, f"{_dotted(place) or 'the file'} must be a mapping", hint)
        known = {each.metadata.get("key", each.name): each for each in fields(type_)} if is_dataclass(type_) else None
        found: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        given: set[str] = set()
        for key_node, value in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise _error(line, "a key must be one name", "quote a name that starts with [ or {")
            is_bare = node.flow_style and _is_null(value) and value.start_mark.index == key_node.end_mark.index
            if is_bare and place[:1] in ((), ("sources",), ("alerts",)):  # it may be the end of a password
                raise _error(line, "an entry between { and } has no colon", "quote a value that has a comma in it")
            if key == "<<":
                for each in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    merged |= self._mapping(each, type_, place)
            elif key in given:
                raise _error(line, f"{key} is given twice", "merge the two entries")
            elif place == ("sources",) and key == JOBS:
                raise _error(line, f"a source cannot be called {JOBS}", "that name is kept for the runs of jobs")
            elif place == ("sources",) and "." in key:
                raise _error(line, f"the source name {key} has a dot", "dots separate source.schema.table: use _")
            elif known is None:
                found[key] = self.read(value, get_args(type_)[1], (*place, key))
            elif key not in known:
                raise _error(line, f"unknown key {key}", nearest(key, known, "key"))
            elif not _is_null(value):
                found[known[key].name] = self.read(value, known[key].type, (*place, key))
            elif key == "time_column":
                found[key] = NO_TIME_COLUMN
            given.add(key)
        required = (key for key, each in (known or {}).items() if each.default is each.default_factory is MISSING)
        if missing := next((key for key in required if known and known[key].name not in merged | found), None):
            raise _error(node.start_mark.line + 1, f"{_dotted(place)} has no {missing}", f"add `{missing}:`")
        return merged | found


def _spelt_out(node: yaml.ScalarNode, type_: Any, place: _Place) -> dict[str, Any]:
    """A source may be just its path, a channel just its URL, and a column just its role or a flag."""
    line, word = node.start_mark.line + 1, node.value.lower()
    if type_ is SourceSettings:
        if _is_null(node) or not word:
            raise _error(line, f"{_dotted(place)} has no path", "write it after the colon")
        return {"path": node.value}
    if type_ is Channel:
        return {"url": node.value}
    if word not in (*Role, *_FLAGS):
        raise _error(line, f"{_dotted(place)} is not valid", nearest(word, (*Role, *_FLAGS), "choice"))
    return {word: True} if word in _FLAGS else {"role": word}


def _scalar(text: str, place: _Place, line: int) -> object:
    is_own_name = place[-2:-1] in (("metrics",), ("has_columns",), ("files",))
    key = None if is_own_name else place[-1]
    if key == "max_silence" and text.lower() == LEARNED:
        return 0  # no limit, which unlike an absent key overrides that of a pattern
    try:
        if key in DURATIONS:
            return parse_duration(text)
        if key in ("from", "to") and "quiet" in place:
            parse_moment(text, "UTC")
    except UsageError as error:
        raise _error(line, error.message, error.hint or "") from None
    if key == "timezone":
        try:
            ZoneInfo(text)
        except (KeyError, ValueError, OSError):
            hint = nearest(text, available_timezones(), "zone")
            hint = hint if hint.startswith("did") else "use a name such as UTC or Europe/Berlin"
            raise _error(line, f"unknown time zone {text}", hint) from None
    if key == "encoding":
        try:
            "a".encode(text)
        except (LookupError, ValueError):
            raise _error(line, f"unknown encoding {text}", "use a name such as utf-8, cp1252 or utf-16") from None
    if key == "where":  # an editor may save ü as u and an accent, which would equal nothing in the data
        return unicodedata.normalize("NFC", text)
    if key in ("ready_by", "fresh_by"):
        return text.zfill(5)
    return text.lower() if key in _WORDS else text


def _is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _dotted(place: _Place) -> str:
    return ".".join(map(str, place))


def _error(line: int, problem: str, hint: str) -> ConfigError:
    return ConfigError(f"{FILE_NAME}, line {line}: {problem}", hint)
