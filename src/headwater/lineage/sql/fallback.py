"""The tables that a statement reads and writes, from sqlglot's tokens, for when its parser refuses the statement.

Without them a fault upstream would not block the table. sqlglot 30.41 refuses 5 of the 140 views in PostgreSQL 15's
system_views.sql and information_schema.sql. This finds tables in all 5, and sqlglot's ErrorLevel.IGNORE in none.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot.tokenizer_core import TokenType

from headwater.lineage.sql.relation import file_name
from headwater.lineage.sql.statements import NESTING, STRINGS, Statement

_NOT_NAMES = frozenset({"select", "lateral", "unnest", "table", "values", "set", "where", "as", "on", "with", "stdin"})
_BEFORE_NAME = frozenset({"if", "not", "exists", "only", "table", "into", "overwrite", "from", "ignore"})
_AFTER_FROM = frozenset({"where", "group by", "order by", "having", "select", "set", "limit", "window", "qualify"})
_FROM_ARGUMENT = frozenset({"extract", "substring", "trim", "overlay"})
_NAME = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class TableLineage:
    target: str | None  # None for a query
    sources: tuple[str, ...]
    creates: bool = False
    temporary: bool = False


def table_lineage(statement: Statement) -> TableLineage:
    words = statement.words
    verbs = ("create", "insert", "merge", "update", "delete", "replace", "copy", "into")
    start, verb = next(((index, word) for index, word in statement.outer() if word in verbs), (0, ""))
    if verb == "replace" and start:  # the function
        verb = ""
    markers = ("table", "view") if verb == "create" else ("into", "overwrite")
    start = next((index for index in range(start, min(start + 6, len(words))) if words[index] in markers), start) + 1
    while words[start : start + 1] and words[start] in _BEFORE_NAME:
        start += 1
    target = name_at(statement, start)[0] if verb else None
    ctes = {statement.tokens[at - 1].text.lower() for at in range(1, len(words)) if words[at : at + 2] == ["as", "("]}
    sources = [name for name in _after_from(statement) if name.lower() not in ctes and name != target]
    temporary = bool({"temp", "temporary", "volatile"}.intersection(words[:start]))
    named = tuple(dict.fromkeys([*sources, *_refs(statement)]))
    return TableLineage((target or "") if verb else None, named, verb in ("create", "into"), temporary)


def name_at(statement: Statement, index: int) -> tuple[str | None, int]:
    """The dotted name that starts at a token, and the place after it."""
    parts: list[str] = []
    words = statement.words
    index += words[index : index + 1] == ["#"]
    while index < len(words):
        token = statement.tokens[index]
        if token.token_type in STRINGS and not parts:
            return file_name(token.text), index + 1
        if token.token_type != TokenType.IDENTIFIER and (not _NAME.fullmatch(token.text) or words[index] in _NOT_NAMES):
            return None, index
        parts.append(token.text)
        if words[index + 1 : index + 2] != ["."]:
            return ".".join(parts), index + 1
        index += 2
    return None, index


def _after_from(statement: Statement) -> Iterator[str]:
    words = statement.words
    callers, listing = [""], [False]  # at each depth: the word before the bracket, and whether a FROM list is open
    for index, (token, word) in enumerate(zip(statement.tokens, words, strict=True)):
        step, before = NESTING.get(token.token_type, 0), words[index - 1] if index else ""
        if step > 0:
            callers.append(before)
            listing.append(False)
        elif step < 0 and len(callers) > 1:
            del callers[-1], listing[-1]
        elif word in _AFTER_FROM:
            listing[-1] = False
        is_from = (
            word == "from"
            and callers[-1] not in _FROM_ARGUMENT
            and words[max(index - 2, 0) : index]
            not in (
                ["is", "distinct"],
                ["not", "distinct"],
            )
        )
        if is_from or word in ("join", "using") or (word == "," and listing[-1]):
            listing[-1] = True
            name, after = name_at(statement, index + 1)
            if name and words[after : after + 1] != ["("]:
                yield name


def _refs(statement: Statement) -> Iterator[str]:
    """`ref('a')` and `source('a', 'b')` inside other Jinja."""
    for index, word in enumerate(statement.words):
        if word in ("ref", "source") and statement.words[index + 1 : index + 3] == ["(", ""]:
            count = 2 if statement.words[index + 3 : index + 5] == [",", ""] else 1
            names = [token.text for token in statement.tokens[index + 2 : index + 2 + 2 * count : 2]]
            if all(_NAME.fullmatch(name) for name in names):
                yield ".".join(names) if word == "source" else names[-1]
