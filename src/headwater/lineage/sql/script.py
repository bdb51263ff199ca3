"""The lineage of one script, followed statement by statement. What it gives is JSON, to be cached."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlglot import exp

from headwater.lineage.sql import MAX_SQL_BYTES
from headwater.lineage.sql.changes import change, target_of
from headwater.lineage.sql.definition import definition
from headwater.lineage.sql.fallback import table_lineage
from headwater.lineage.sql.parse import Action, Failure, Move, actions, schemas_used
from headwater.lineage.sql.queries import Unsupported, relation_of, with_ctes
from headwater.lineage.sql.relation import Relation, Trace, file_name, table_name, tables_only
from headwater.lineage.sql.scope import Scope
from headwater.lineage.sql.session import Lookup, Session
from headwater.lineage.sql.statements import Statement, dialect_named, split

_CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.MultitableInserts)
_MAX_QUERIES = 20_000  # in one statement: recursive CTEs inside each other multiply the work
_MAX_COLUMNS = 20_000  # of one query: `SELECT *, *` doubles them
# sqlglot parses more than is valid, so a tree can lack a part or hold one of the wrong kind.
_ODD_TREE = (Unsupported, RecursionError, AttributeError, LookupError, TypeError, ValueError)


class ParsedScript:
    def __init__(self, text: str, dialect_name: str | None, target: str, view: bool) -> None:
        """`target` is where a bare SELECT writes, and for a view also its CREATE."""
        dialect = dialect_named(dialect_name)
        self.target, self.view = target, view
        self._too_long = len(text) > MAX_SQL_BYTES
        self._statements = [] if self._too_long else split(text, dialect)
        cores = [statement.action() for statement in self._statements]
        self.steps = [(core, action) for core in cores for action in actions(core, dialect)]

    def names_used(self) -> dict[str, list[str]]:
        """The names that it uses, found by a run in which no table is known."""
        session = _Run(self, lambda name: (name, ())).session
        uses = [schema for each in self._statements for schema in schemas_used(each)]
        return {"reads": list(session.reads), "creates": list(session.creates), "uses": uses}

    def trace(self, tables: Mapping[str, tuple[str, Sequence[str]]]) -> dict[str, Any]:
        run = _Run(self, lambda name: tables.get(name, (name, ())))
        if self._too_long:
            run.problems.append([None, f"is larger than {MAX_SQL_BYTES // 1_000_000} MB, and was not read"])
        edges = run.session.edges()
        return {
            "edges": edges,
            "inputs": sorted({table for group in edges for table, _ in group[2]}),
            "outputs": sorted(run.session.outputs),
            "created": run.session.created,
            "definition": definition(self._statements),
            "problems": run.problems,
        }


class _Run:
    def __init__(self, script: ParsedScript, lookup: Lookup) -> None:
        self.session = Session(lookup)
        self.problems: list[list[Any]] = []
        self._script = script
        self._moves = [(index, move) for index, (_, move) in enumerate(script.steps) if isinstance(move, Move)]
        self._results: list[Relation] = []
        self._queries = 0
        for self._index, (statement, action) in enumerate(script.steps):
            self._queries = 0
            try:
                self._step(statement, action)
            except _ODD_TREE:
                self._fall_back(statement, Failure(statement.line, "the columns of the statement cannot be followed"))
        # In a script that fills the table of its own name, a SELECT is only a look at the outcome.
        written = {name.rpartition(".")[2].casefold() for name in self.session.written}
        if script.target.casefold() not in written:
            for result in self._results:
                self.session.create(script.target, result)

    def _query(self, node: exp.Expr, scope: Scope) -> Relation:
        self._queries += 1
        if self._queries > _MAX_QUERIES:
            raise Unsupported
        result = change(node, scope, self.session) if isinstance(node, _CHANGES) else relation_of(node, scope)
        if len(result.columns) > _MAX_COLUMNS:
            raise Unsupported
        return result

    def _step(self, statement: Statement, action: Action) -> None:
        scope = Scope(self.session.read, self._query)
        if isinstance(action, Failure):
            self._fall_back(statement, action)
        elif isinstance(action, Move):
            self._move(action)
        elif isinstance(action, _CHANGES):
            self._stage(action)
            change(action, scope, self.session)
        elif isinstance(action, exp.Create):
            self._create_statement(action, with_ctes(action, scope))
        elif isinstance(action, exp.Cache):
            if action.expression:
                self._create(table_name(action.this), self._query(action.expression, scope), temporary=True)
        elif isinstance(action, exp.Copy):
            self._copy(action, scope)
        elif isinstance(action, exp.Alter):
            self._alter(action, scope)
        elif into := _into(action):
            temporary = bool(into.args.get("temporary")) or _is_marked_temporary(into.this)
            self._create(target_of(into.this)[0], self._query(action, scope), temporary)
        else:
            self._results.append(self._query(action, scope))

    def _create(self, name: str, relation: Relation, temporary: bool = False) -> None:
        """A table that the script later drops or renames was only for staging."""
        later = [move for index, move in self._moves if index > self._index]
        staging = any(name.casefold() in _leaving(move) for move in later)
        self.session.create(name, relation, temporary or staging)

    def _stage(self, node: exp.Expr) -> None:
        """A standing table that is filled and then swapped in is staging too, as is a table variable."""
        if not isinstance(node, exp.Insert) or self.session.is_temporary(name := target_of(node.this)[0]):
            return
        swapped = any(
            index > self._index and move.swap and name.casefold() in _leaving(move) for index, move in self._moves
        )
        if swapped or _is_marked_temporary(node.this):
            columns = tuple((each, Trace()) for each in ([] if not swapped else self.session.read(name).names))
            self.session.create(name, Relation(columns), temporary=True)

    def _create_statement(self, node: exp.Create, scope: Scope) -> None:
        name, listed = target_of(node.this)
        properties = node.args["properties"].expressions if node.args.get("properties") else []
        if query := node.expression or (node.args["clone"].this if node.args.get("clone") else None):
            relation = self._query(query, scope).renamed(listed)
        else:
            likes = [each for each in (*properties, *node.this.expressions) if isinstance(each, exp.LikeProperty)]
            names = [column for each in likes for column in self.session.read(table_name(each.this)).names] + listed
            for each in properties:
                if isinstance(each, exp.PartitionedByProperty):
                    names += [column.name for column in each.this.expressions if isinstance(column, exp.ColumnDef)]
            relation = Relation(tuple((column, Trace()) for column in names))
        marked = any(isinstance(each, exp.TemporaryProperty | exp.VolatileProperty) for each in properties)
        temporary = marked or _is_marked_temporary(node.this)
        self._create(self._script.target if self._script.view else name, relation, temporary)

    def _alter(self, node: exp.Alter, scope: Scope) -> None:
        name = table_name(node.this)
        for each in node.args.get("actions") or ():
            if isinstance(each, exp.Query):
                self._create(name, self._query(each, scope))
            elif isinstance(each, exp.ColumnDef):
                self.session.add_column(name, each.name)

    def _copy(self, node: exp.Copy, scope: Scope) -> None:
        for file in node.args.get("files") or ():
            name = table_name(file) if isinstance(file, exp.Table) else file_name(file.name)
            if isinstance(file, exp.Subquery) and node.args.get("kind"):
                self._write_tables(target_of(node.this)[0], self._query(file, scope))
            elif isinstance(file, exp.Subquery):
                self._create(table_name(node.this), self._query(file, scope))
            elif name and node.args.get("kind"):  # COPY ... FROM
                self._write_tables(target_of(node.this)[0], self.session.read(name))
            elif name:
                source = node.this.this if isinstance(node.this, exp.Schema) else node.this
                self._create(name, self._query(source, scope))

    def _write_tables(self, name: str, source: Relation) -> None:
        self.session.write(name, Relation(((None, tables_only([source.whole])),), source.rows))

    def _move(self, move: Move) -> None:
        pairs = [(move.old, move.new), (move.new, move.old)] if move.swap else [(move.old, move.new)]
        staged = [(old, new) for old, new in pairs if old and self.session.is_temporary(old)]
        moved = [(new, self.session.read(old)) for old, new in staged or pairs if old and new]
        for old, _ in pairs:
            self.session.drop(old or "")
        for new, relation in moved:
            self._create(new, relation)

    def _fall_back(self, statement: Statement, failure: Failure) -> None:
        found = table_lineage(statement)
        name = self._script.target if self._script.view else found.target
        sources = [self.session.read(each) for each in found.sources] if name != "" else []
        tables = tables_only(source.whole.filtered(source.rows) for source in sources)
        relation = Relation(((None, tables),))
        if sources and name is None:
            self._results.append(relation)
        elif name and (found.creates or self._script.view):
            self._create(name, relation, found.temporary)
        elif name:
            self.session.write(name, relation)
        self.problems.append([failure.line, failure.message + ("; only its tables are known" if sources else "")])


def _leaving(move: Move) -> tuple[str, ...]:
    return (move.old.casefold(), move.new.casefold()) if move.swap and move.new else (move.old.casefold(),)


def _into(node: exp.Expr) -> exp.Expr | None:
    while isinstance(node, exp.SetOperation | exp.Subquery):
        node = node.this
    into: exp.Expr | None = node.args.get("into")
    return into if isinstance(into, exp.Into) else None


def _is_marked_temporary(node: exp.Expr) -> bool:
    """T-SQL's `#t`, `##t` and `@t`."""
    name = (node.this if isinstance(node, exp.Schema) else node).this
    return isinstance(name, exp.Parameter) or bool(name.args.get("temporary") or name.args.get("global_"))
