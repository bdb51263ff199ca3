"""The keys of a map inside a JSON column are data, and are no fields."""

import json

import pytest
from warehouse import DAYS, configure, orders, save


@pytest.mark.parametrize(
    ("column", "old", "new"),
    [("diagnosis", "asthma", "HIV positive"), ("diagnosis", "asthma", "gout"), ("hours", "bo.ek", "maria.gonzalez")],
)
def test_a_private_key_that_arrives_later(project, clock, column, old, new):
    rows = [row | {column: {old: 1}} for row in orders(range(DAYS - 5, DAYS))]
    project.scan(save(project.folder / "t.jsonl", rows))
    clock.to(DAYS + 1)
    result = project.scan(save(project.folder / "t.jsonl", rows + [row | {column: {new: 1}} for row in orders([DAYS])]))
    assert new not in json.dumps(result.to_dict())
    assert not any(new.encode() in path.read_bytes() for path in (project.folder / ".headwater").iterdir())


def test_a_key_that_a_rule_names_is_a_field(project):
    configure(project, "tables: {t: {rules: [{column: by.user_1001, min: 0}]}}")
    result = project.scan(save(project.folder / "t.jsonl", [{"by": {f"user_{1000 + n % 20}": -1}} for n in range(60)]))
    assert [each.name for each in result.tables[0].columns] == ["by", "by.user_1001"]
    assert result.exit_code == 1
    assert "some keys inside by are data" in result.tables[0].warnings[0]
