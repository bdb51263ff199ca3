"""Rules from the generic tests in dbt's manifest.json."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from headwater.config.imports.findings import Findings, Unmappable
from headwater.config.imports.sql import condition, exact, is_number, literal, quoted, text_of
from headwater.model.incidents import Severity
from headwater.model.rules import Imported, Rule

_RELATIONS = ("model", "seed", "snapshot", "source")
_COLUMN = re.compile(r'"([^"]+)"|`([^`]+)`|\[([^]]+)\]|([^\W\d][\w$]*(?:\.[\w$]+)*)')


@dataclass(frozen=True)
class _Project:
    nodes: dict[str, Any]
    tables: dict[str, str]  # by unique id
    engine: str


def dbt_rules(document: Any, file: str) -> Imported:
    nodes = {**document["nodes"], **(document.get("sources") or {})}
    project = _Project(nodes, _tables(nodes), str(document["metadata"].get("adapter_type")))
    found = Findings(file)
    for key, node in nodes.items():
        if node["resource_type"] == "test" and _config(node).get("enabled", True):
            with found.at(f"test {node.get('name') or key}"):
                if not node.get("test_metadata"):
                    raise Unmappable("it is a singular test, and only generic tests are imported")
                table = _table(node.get("attached_node") or _called(_arguments(node)["model"], node, project), project)
                found.add(table, _graded(_rule(node, project), _config(node)))
    return found.imported()


def _config(node: Any) -> Any:
    return node.get("config") or {}


def _arguments(test: Any) -> Any:
    return test["test_metadata"]["kwargs"]


def _tables(nodes: dict[str, Any]) -> dict[str, str]:
    places = {
        key: (node.get("database"), node.get("schema"), node.get("identifier") or node.get("alias") or node["name"])
        for key, node in nodes.items()
        if node["resource_type"] in _RELATIONS and _config(node).get("materialized") != "ephemeral"
    }
    # A seed that is also declared as a source is one relation.
    sharing = Counter(name for _, _, name in {tuple(str(part).casefold() for part in each) for each in places.values()})
    return {
        key: f"{schema}.{name}" if schema and sharing[name.casefold()] > 1 else name
        for key, (_, schema, name) in places.items()
    }


def _table(key: str, project: _Project) -> str:
    if key not in project.tables:
        raise Unmappable(f"{key} is ephemeral or disabled, so it has no table")
    return project.tables[key]


def _called(call: str, test: Any, project: _Project) -> str:
    """The node, among those that a test depends on, that a call of ref() or source() names."""
    if found := re.search(r"\b(ref|source)\s*\(([^)]*)\)", call):
        positional, *version = re.split(r"\b(?:v|version)\s*=", found[2])
        names = re.findall(r"""['"]([^'"]+)['"]""", positional)
        keys = [
            key
            for key in test["depends_on"]["nodes"]
            if (node := project.nodes.get(key))
            and (node["resource_type"] == "source") == (found[1] == "source")
            and names in ([node["name"]], [node.get("source_name") or node.get("package_name"), node["name"]])
            and all(str(node.get("version")) == each.strip(" '\"") for each in version)
        ]
        if len(keys) > 1:  # versions of one model, where a bare ref() means the latest
            keys = [
                key for key in keys if project.nodes[key].get("version") == project.nodes[key].get("latest_version")
            ]
        if len(keys) == 1:
            return str(keys[0])
    raise Unmappable(f"{call} does not name one model or source")


def _rule(test: Any, project: _Project) -> Rule:
    arguments, config = _arguments(test), _config(test)
    package, name = test["test_metadata"].get("namespace"), test["test_metadata"]["name"]
    kind = f"{package}.{name}" if package not in (None, "dbt") else name
    if re.sub(r"\s", "", str(config.get("fail_calc") or "count(*)")).lower() != "count(*)":
        raise Unmappable("its fail_calc is not a count of rows")
    # Before version 1, dbt_utils took the filter as an argument.
    filters = [each for each in (config.get("where"), arguments.get("condition")) if each]
    if kind in ("unique", "dbt_utils.unique_combination_of_columns", "relationships"):
        if filters:
            raise Unmappable(f"{name} compares rows with each other, so its where cannot become part of a check")
        return _across_rows(kind, test, project)
    rule, check = _of_a_row(kind, arguments, project.engine)
    if rule and not filters:
        return rule
    exempt = "".join(f"({condition(each, project.engine)}) IS NOT TRUE OR " for each in filters)
    return Rule(check=f"{exempt}({check}) IS NOT FALSE", name=test.get("name"))


def _across_rows(kind: str, test: Any, project: _Project) -> Rule:
    arguments = _arguments(test)
    if kind == "relationships":
        other = _table(_called(arguments["to"], test, project), project)
        return Rule(column=_column(arguments["column_name"]), references=f"{other}.{_column(arguments['field'])}")
    if kind == "unique":
        return Rule(unique=(_column(arguments["column_name"]),))
    if not isinstance(columns := arguments["combination_of_columns"], list):
        raise Unmappable("its combination_of_columns is not a list")
    return Rule(unique=tuple(columns if arguments.get("quote_columns") else map(_column, columns)))


def _of_a_row(kind: str, arguments: Any, engine: str) -> tuple[Rule | None, str]:
    """The test as a rule of its own kind, where there is one, and as a condition that fails a row by being false."""
    if kind == "dbt_utils.expression_is_true":
        return None, condition(f"{arguments.get('column_name') or ''} {arguments['expression']}", engine)
    if kind not in ("not_null", "accepted_values", "dbt_utils.accepted_range"):
        raise Unmappable(f"no rule does what {kind} does")
    written = arguments["column_name"]
    column = _column(written) if _COLUMN.fullmatch(written) else None
    if column is None:
        sql = f"({condition(written, engine)})"
    else:
        sql = quoted(*column.split(".")) if column == written else quoted(column)
    if kind == "not_null":
        return Rule(not_null=(column,)) if column else None, f"{sql} IS NOT NULL"
    if kind == "accepted_values":
        return _values(arguments, column, sql, engine)
    bounds = {sign: arguments.get(key) for sign, key in ((">", "min_value"), ("<", "max_value"))}
    if not (bounds := {sign: each for sign, each in bounds.items() if each is not None}):
        raise Unmappable("it has neither a min_value nor a max_value")
    equal = "=" if arguments.get("inclusive", True) else ""
    check = " AND ".join(f"{sql} {sign}{equal} ({condition(text_of(each), engine)})" for sign, each in bounds.items())
    if not (column and equal and all(map(is_number, bounds.values()))):
        return None, check
    numbers = {sign: exact(each) for sign, each in bounds.items()}
    return Rule(column=column, min=numbers.get(">"), max=numbers.get("<")), check


def _values(arguments: Any, column: str | None, sql: str, engine: str) -> tuple[Rule | None, str]:
    if not isinstance(arguments["values"], list) or re.search(r"\{\{|\{%", "\n".join(map(str, arguments["values"]))):
        raise Unmappable("its values are computed by Jinja")
    values = tuple(text_of(each) for each in arguments["values"] if each is not None)
    if not values:
        raise Unmappable("it has no values")
    if arguments.get("quote", True):
        # dbt puts quotes around a value and no more, so users double the quotes inside it.
        values = tuple(each.replace("''", "'") for each in values)
    elif not all(is_number(each) or each in ("true", "false") for each in values):
        return None, f"{sql} IN ({', '.join(condition(each, engine) for each in values)})"
    return Rule(column=column, values=values) if column else None, f"{sql} IN ({', '.join(map(literal, values))})"


def _column(written: str) -> str:
    if not (found := _COLUMN.fullmatch(written.strip())):
        raise Unmappable(f"{written} is an expression, not a column")
    return next(filter(None, found.groups()))


def _graded(rule: Rule, config: Any) -> Rule:
    if str(config.get("severity")).lower() == "warn":  # dbt then ignores error_if
        return replace(rule, severity=Severity.SOFT, tolerance=_tolerance(config, "warn_if"))
    return replace(rule, tolerance=_tolerance(config, "error_if"))


def _tolerance(config: Any, key: str) -> str:
    written = re.sub(r"\s", "", str(config.get(key) or "!=0"))
    if written in ("!=0", "<>0"):
        return "0"
    if (found := re.fullmatch(r">(=?)([0-9]+)", written)) and (most := int(found[2]) - len(found[1])) >= 0:
        return str(most)
    raise Unmappable(f"{key} {config[key]} is not an upper limit on failing rows")
