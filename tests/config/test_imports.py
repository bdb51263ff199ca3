import json
from datetime import timedelta

import duckdb
import pytest

from headwater.config.imports import documents, read_rules
from headwater.model.errors import ConfigError
from headwater.model.incidents import Severity
from headwater.model.rules import Rule

HEAD = "kind: DataContract\napiVersion: v3.1.0\n"


@pytest.fixture
def contract(tmp_path):
    def read(text):
        (tmp_path / "c.yaml").write_text(HEAD + text)
        return read_rules(tmp_path / "c.yaml")

    return read


@pytest.fixture
def column(contract):
    """The rules of one property, x, other than that it exists; and what was left."""

    def read(keys):
        imported = contract(f"schema: [{{name: t, properties: [{{name: x, {keys}}}]}}]")
        return [rule for _, rule in imported.rules if not rule.has_columns], imported.unmapped

    return read


def passes(rule, value):
    check = rule.check or f"regexp_full_match(x, '{rule.pattern}')"
    return duckdb.sql(f"SELECT {check} FROM (SELECT {value} AS x)").fetchall()[0][0]


def test_a_contract_names_things_as_the_data_does(contract):
    imported = contract("""
schema:
- name: Orders
  physicalName: orders
  properties:
  - {name: line, logicalType: integer, primaryKey: true, primaryKeyPosition: 2}
  - {name: Id, physicalName: id, logicalType: string, primaryKey: true, primaryKeyPosition: 1}
  - {name: at, logicalType: date, physicalType: timestamp, required: true, unique: true}
  - {name: buyer, relationships: [{to: schema/c/properties/k}, {to: "other.yaml#/people.id"}]}
  - {name: ship, logicalType: object, required: true, properties: [{name: city, required: true}]}
- {id: c, name: Customers, physicalName: customers, properties: [{id: k, name: Key, physicalName: key}]}
slaProperties:
- {property: latency, value: 4, unit: h, element: Orders.at}
- {property: retention, value: 3, unit: y}
""")
    expected = [
        Rule(has_columns={"id": "text"}),
        Rule(has_columns={"at": "timestamp"}),
        Rule(unique=("id", "line")),
        Rule(unique=("at",)),
        *(Rule(not_null=(name,)) for name in ("id", "line", "at", "ship.city")),
        Rule(column="buyer", references="customers.key"),
        Rule(fresh_within=timedelta(hours=4)),
    ]
    assert [rule for rule in expected if ("orders", rule) not in imported.rules] == []
    assert [rule for table, rule in imported.rules if table == "customers"] == [Rule(has_columns={"key": "any"})]
    assert imported.unmapped == (
        "c.yaml: Orders.buyer, relationship 2: other.yaml#/people.id is in another contract",
        "c.yaml: slaProperties 2 (retention): only latency and frequency become rules",
    )


@pytest.mark.parametrize(
    ("keys", "good", "bad"),
    [
        ("logicalTypeOptions: {exclusiveMinimum: 0}", ["1", "NULL"], ["0"]),
        ("logicalTypeOptions: {maximum: 5, exclusiveMaximum: true}", ["4"], ["5"]),
        ("logicalTypeOptions: {maxLength: 2}", ["'éé'"], ["'abc'"]),
        ("logicalTypeOptions: {minItems: 2}", ["[1, 2]"], ["[1]"]),
        ("logicalTypeOptions: {multipleOf: 0.1}", ["0.3::DOUBLE"], ["0.35"]),
        ("logicalType: date, logicalTypeOptions: {minimum: 2024-01-01}", ["DATE '2024-01-01'"], ["'2023-12-31'"]),
        ("logicalTypeOptions: {pattern: '[0-9]'}", ["'a1b'"], ["'ab'"]),
        ("logicalTypeOptions: {pattern: '^a|b$'}", ["'ax'", "'xb'"], ["'xab.'"]),
        (r"logicalTypeOptions: {pattern: '^\u00e9+$'}", ["'éé'"], ["'éa'"]),
        (
            """quality: [{metric: missingValues, arguments: {missingValues: [null, "n'a"]}}]""",
            ["1"],
            ["NULL", "'n''a'"],
        ),
        ("quality: [{metric: invalidValues, arguments: {validValues: [a, b], pattern: a}}]", ["'a'"], ["'b'", "'aa'"]),
        (
            "properties: [{name: a, required: true}, {name: b}]",
            ["{a: 1, b: NULL}", "NULL::STRUCT(a INT, b INT)"],
            ["{a: NULL, b: 1}"],
        ),
    ],
)
def test_what_a_property_allows(column, keys, good, bad):
    (rule,), unmapped = column(keys)
    assert not unmapped
    assert [passes(rule, value) for value in good + bad] == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize(
    ("entry", "rule"),
    [
        ("metric: nullValues, mustBeLessThan: 10", Rule(not_null=("x",), tolerance="9")),
        ("metric: nullValues, mustBeLessThan: 1, unit: percent", Rule(not_null=("x",), tolerance="0.999999%")),
        ("metric: nullValues, mustBeBetween: [0, 10], unit: percent", Rule(not_null=("x",), tolerance="10%")),
        ("rule: duplicateCount, mustBe: 0, severity: warning", Rule(unique=("x",), severity=Severity.SOFT)),
        ("rule: validValues, validValues: [NO, 010]", Rule(column="x", values=("NO", "010"))),
        ("metric: rowCount, mustBeGreaterThan: 5, mustBeLessThan: 9", Rule(metric="total_rows", min=6, max=8)),
        ("metric: rowCount, mustNotBe: 0", Rule(metric="total_rows", min=1)),
        (
            "type: sql, query: 'select count(*) from ${object} where {property} < 0;', mustBeLessOrEqualTo: 2",
            Rule(sql='SELECT * FROM "t" WHERE "x" < 0', tolerance="2"),
        ),
    ],
)
def test_quality(column, entry, rule):
    assert column(f"quality: [{{{entry}}}]") == ([rule], ())


@pytest.mark.parametrize(("limit", "failing"), [("mustBeBetween: [1, 3]", 0), ("mustBeGreaterThan: 2", 1)])
def test_a_query_for_one_value_gives_a_row_when_that_is_wrong(column, limit, failing):
    (rule,), _ = column(f"quality: [{{type: sql, query: 'select avg({{property}}) from {{object}}', {limit}}}]")
    assert len(duckdb.connect().execute(f"CREATE TABLE t AS SELECT 2 AS x; {rule.sql}").fetchall()) == failing


def test_a_composite_foreign_key(contract):
    ((_, rule),) = contract("schema: [{name: t, relationships: [{from: [t.a, t.b], to: [u.a, u.b]}]}]").rules
    tables = "CREATE TABLE t AS FROM (VALUES (1, 1), (1, 2), (3, NULL)) v(a, b); CREATE TABLE u AS SELECT 1 a, 1 b"
    assert duckdb.connect().execute(f"{tables}; {rule.sql}").fetchall() == [(1, 2)]


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ("logicalType: array", "only that the column exists"),
        ("logicalTypeOptions: {format: email}", "format: no rule"),
        ("logicalTypeOptions: {pattern: '(?=a)b'}", "RE2"),
        ("logicalTypeOptions: {exclusiveMinimum: 0 OR true}", "not a number"),
        ("items: {logicalType: string}", "inside an array"),
        ("quality: [{type: custom, engine: soda}]", "type custom"),
        ("quality: [{metric: nullValues, mustBe: 3}]", "upper limit"),
        ("quality: [{metric: nullValues, mustBeAbout: 3}]", "not an operator"),
        ("quality: [{metric: rowCount, mustNotBeBetween: [1, 2]}]", "one range"),
        ("quality: [{type: sql, query: DROP TABLE t, mustBe: 0}]", "not a SELECT"),
        ("quality: [{type: sql, mustBe: 0}]", "has no query"),
        ("quality: [5]", "not written as"),
    ],
)
def test_what_a_contract_cannot_give_is_listed(column, keys, why):
    rules, (line,) = column(keys)
    assert not rules
    assert line.startswith("c.yaml: t.x") and why in line


@pytest.fixture
def dbt(tmp_path):
    def read(name, config=None, on="model.p.fct", **arguments):
        package, _, name = name.rpartition(".")
        nodes = {
            "model.p.fct": {"resource_type": "model", "name": "fct", "alias": "orders", "schema": "mart"},
            "model.p.e": {"resource_type": "model", "name": "e", "config": {"materialized": "ephemeral"}},
            "seed.p.people": {"resource_type": "seed", "name": "people", "schema": "mart"},
            "test.p.it": {
                "resource_type": "test",
                "name": "it",
                "attached_node": on,
                "config": config,
                "depends_on": {"nodes": ["source.p.raw.folk", "model.p.fct"]},
                "test_metadata": {
                    "name": name,
                    "namespace": package or None,
                    "kwargs": {"column_name": "x"} | arguments,
                },
            },
        }
        folk = {
            "resource_type": "source",
            "source_name": "raw",
            "name": "folk",
            "identifier": "people",
            "schema": "raw",
        }
        metadata = {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
            "adapter_type": "bigquery",
        }
        (tmp_path / "target").mkdir(exist_ok=True)
        manifest = {"metadata": metadata, "nodes": nodes, "sources": {"source.p.raw.folk": folk}}
        (tmp_path / "target/manifest.json").write_text(json.dumps(manifest))
        return read_rules(tmp_path)

    return read


def test_dbt_tests_become_rules(dbt):
    def only(*names, **arguments):
        ((table, rule),) = dbt(*names, **arguments).rules
        assert table == "orders"
        return rule

    assert only("not_null", column_name='"Order Id"') == Rule(not_null=("Order Id",))
    assert only("unique", {"error_if": ">= 10"}) == Rule(unique=("x",), tolerance="9")
    assert only("unique", {"severity": "WARN", "error_if": ">9"}) == Rule(unique=("x",), severity=Severity.SOFT)
    assert only("accepted_values", values=["it''s", 1]) == Rule(column="x", values=("it's", "1"))
    assert only("relationships", to="source('raw', 'folk')", field="id") == Rule(column="x", references="raw.people.id")
    assert only("dbt_utils.unique_combination_of_columns", combination_of_columns=["a", "b"]) == Rule(unique=("a", "b"))
    assert only("dbt_utils.accepted_range", min_value=0) == Rule(column="x", min=0)
    on_source = dbt("unique", on=None, model="{{ get_where_subquery(source('raw', 'folk')) }}")
    assert on_source.rules == (("raw.people", Rule(unique=("x",))),)
    disabled = dbt("unique", {"enabled": False})
    assert disabled.rules == disabled.unmapped == ()


@pytest.mark.parametrize(
    ("name", "config", "arguments", "good", "bad"),
    [
        ("accepted_values", {"where": "`x` > 1 -- why"}, {"values": [2]}, ["1", "2", "NULL"], ["3"]),
        ("accepted_values", {}, {"values": ["'a'"], "quote": False}, ["'a'"], ["'b'"]),
        ("not_null", {}, {"column_name": "nullif(x, 0)"}, ["1"], ["0"]),
        ("dbt_utils.accepted_range", {}, {"max_value": 5, "inclusive": False}, ["4", "NULL"], ["5"]),
        ("dbt_utils.expression_is_true", {}, {"expression": '!= "no"'}, ["'yes'", "NULL"], ["'no'"]),
    ],
)
def test_dbt_tests_become_checks(dbt, name, config, arguments, good, bad):
    ((_, rule),) = dbt(name, config, **arguments).rules
    assert [passes(rule, value) for value in good + bad] == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize(
    ("name", "config", "arguments", "why"),
    [
        ("unique", {"where": "x > 1"}, {}, "its where"),
        ("unique", {}, {"column_name": "a || b"}, "an expression"),
        ("unique", {}, {"on": "model.p.e"}, "ephemeral"),
        ("unique", {"error_if": "< 3"}, {}, "upper limit"),
        ("unique", {"fail_calc": "sum(n_records)"}, {}, "fail_calc"),
        ("not_null", {"where": "x in (select 1)"}, {}, "subquery"),
        ("not_null", {"where": "x > {{ var('x') }}"}, {}, "Jinja"),
        ("accepted_values", {}, {"values": "{{ var('x') }}"}, "Jinja"),
        ("elementary.volume_anomalies", {}, {}, "no rule does"),
    ],
)
def test_what_dbt_cannot_give_is_listed(dbt, name, config, arguments, why):
    imported = dbt(name, config, **arguments)
    (line,) = imported.unmapped
    assert not imported.rules
    assert line.startswith("manifest.json: test it: ") and why in line


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a.yaml", None, "does not exist"),
        ("a.yaml", "", "neither"),
        ("a.yaml", "a: [", "not valid YAML"),
        ("a.yaml", "\0", "cannot be read"),
        ("a.yaml", "#" * 2000, "larger than"),
        ("a.yaml", "a: &a [*a]", "inside its own anchor"),
        ("a.yaml", 'a: "\\ud800"', "line 1: a .u escape is half a character"),
        ("a.json", '{"a": "\\ud800"}', "half a character"),
        ("a.yaml", "kind: DataContract\napiVersion: v2.2.2", "version 3"),
        ("a.yaml", HEAD + "schema: [orders]", "not a valid data contract"),
        ("a.json", "{", "not valid JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_an_error_with_a_hint(tmp_path, monkeypatch, name, text, problem):
    monkeypatch.setattr(documents, "MAX_YAML_BYTES", 1000)
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match=problem) as caught:
        read_rules(tmp_path / name)
    assert caught.value.hint
