"""The names that an expression can see, and the columns that they stand for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from sqlglot import exp

from headwater.lineage.sql.relation import NOTHING, Named, Origin, Relation, Trace, computed_from, tables_only
from headwater.model.names import ends_with

# sqlglot reads these as columns in some dialects. The second kind are also common names of real ones.
_BUILT_IN = frozenset({"default", "sysdate", "systimestamp", "rownum", "rowid", "current_user", "current_role"})
_PERHAPS_BUILT_IN = frozenset({"level", "user", "year", "quarter", "month", "week", "day", "hour", "minute", "second"})
_FUNCTION_COLUMNS = frozenset({"value", "key", "unnest", "col", "pos", "index"})


@dataclass(frozen=True)
class FromItem:
    """One item of a FROM clause."""

    name: str  # its alias, or else the table as written
    relation: Relation
    aliased: bool = False
    anything: Trace | None = None  # for a table function: every column of its result, whatever it is called

    def column(self, name: str) -> Trace:
        return self.relation.known(name) or self.anything or self.relation.column(name)


@dataclass
class Scope:
    read: Callable[[str], Relation]  # a table by its written name
    query: Callable[[exp.Expr, "Scope"], Relation]  # passed in, since queries and expressions hold each other
    parent: "Scope | None" = None
    ctes: dict[str, Relation] = field(default_factory=dict)
    sources: list[FromItem] = field(default_factory=list)
    visible: list[Named] = field(default_factory=list)  # what `*` gives
    rows: frozenset[Origin] = NOTHING
    shared: dict[str, Trace] = field(default_factory=dict)  # the columns of USING
    aliases: dict[str, Trace] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)

    def child(self) -> "Scope":
        return Scope(self.read, self.query, self)

    def table(self, name: str) -> Relation:
        key = name.casefold()
        return next((scope.ctes[key] for scope in self._outward() if key in scope.ctes), None) or self.read(name)

    def add(self, source: FromItem) -> None:
        self.sources.append(source)
        self.visible += source.relation.columns
        self.rows |= source.relation.rows

    def absorb(self, inner: "Scope") -> None:
        self.sources += inner.sources
        self.visible += inner.visible
        self.rows |= inner.rows
        self.shared |= inner.shared

    @property
    def relation(self) -> Relation:
        """What `SELECT *` gives."""
        return Relation(tuple(self.visible), self.rows)

    def source(self, qualifier: str) -> FromItem | None:
        for scope in self._outward():
            exact = [each for each in scope.sources if each.name.casefold() == qualifier.casefold()]
            if found := exact or [
                each
                for each in scope.sources
                if ends_with(each.name, qualifier) or (not each.aliased and ends_with(qualifier, each.name))
            ]:
                return found[0]
        return None

    def resolve(self, parts: Sequence[str]) -> Trace:
        """A dotted name: perhaps a table, then a column, then perhaps its fields."""
        for cut in range(1, min(len(parts), 4)):
            if source := self.source(".".join(parts[:cut])):
                return reduce(Trace.field, parts[cut + 1 :], source.column(parts[cut]))
        return reduce(Trace.field, parts[1:], self._unqualified(parts[0]))

    def _unqualified(self, name: str) -> Trace:
        for scope in self._outward():
            if found := scope._own(name):
                return found
        if name.casefold() in _PERHAPS_BUILT_IN:
            return Trace()
        return tables_only(each.relation.whole for each in self.sources)

    def _own(self, name: str) -> Trace | None:
        key = name.casefold()
        if found := self.shared.get(key):
            return found
        for source in self.sources:
            if found := source.relation.known(name):
                return found
        if key in _BUILT_IN:
            return Trace()
        unknown = Relation(tuple((None, star) for each in self.sources for star in each.relation.stars))
        alias = self.aliases.get(key)
        # `amount * 2 AS amount` shows that there is such a column, and a column wins over an alias.
        if alias and not (unknown.stars and any((column or "").casefold() == key for _, column in alias.values)):
            return alias
        for source in self.sources:
            if source.name.casefold() == key and (source.aliased or not source.relation.stars):
                return source.anything or source.relation.whole
        functions = [each.anything for each in self.sources if each.anything]
        if functions and (key in _FUNCTION_COLUMNS or not unknown.stars):
            return computed_from(functions)
        return unknown.guessed(name)

    def _outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent
