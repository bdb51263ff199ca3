"""Awkward values, and how many rows each rule fails on. Every engine must agree."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

_ROWS = 120
# Each column's usual value, and then those that one row has.
TEXT = {
    "amount": ["12.5", "lots", "NA", "100.00000000000000001", "100"],
    "qty": ["1", "1.0", "01", "2.5", "NA", "12345"],
    "zip": ["01234", "1234"],
    "big": ["5", "9007199254740992", "9007199254740993"],
    "due": ["2025-03-01", "0001-01-01", "9999-12-31", "2025-02-30", "2025-03-31 23:59:59"],
    "sent": ["2025-03-01T10:00:00Z", "2025-03-01T12:30:00+02:00", "2025-03-01T09:00:00-02:00"],
    "opens": ["08:00", "7:59:59", "noon"],
    "flag": ["true", "TRUE", "false"],
    "status": ["paid", "Paid", "paid ", "paid\n"],
    "mixed": ["word", "7", "-7"],
    "weight": ["5 lbs", "5 kg", "7", "1 lb", "2 LBS"],
    "cost": ["5", "5 mn"],
}
OF_TEXT = {
    "column: amount, min: 0": 1,
    "column: amount, max: 100": 2,
    "check: amount >= 0": 1,
    "check: amount IS NULL OR amount * 2 >= 0": 1,
    "check: amount <> 'lots'": 1,
    "has_columns: {amount: number}": 1,
    "not_null: amount": 1,
    "column: qty, values: [1, 2.5, 12345]": 3,
    "column: qty, pattern: '[0-9]+'": 3,
    "check: length(CAST(qty AS VARCHAR)) <= 3": 1,
    "check: qty IS NULL OR length(qty) <> 2": 2,
    "column: zip, values: ['01234']": 1,
    "column: zip, min: 1234": 0,
    "column: big, max: 9007199254740992": 1,
    "check: big < 9007199254740993": 1,
    "check: 9007199254740992 >= big": 1,
    "column: due, min: 2025-01-01, max: 2025-03-31": 3,
    "column: due, min: 0001-01-01, max: 9999-12-31": 1,
    "has_columns: {due: date}": 2,
    "column: sent, max: '2025-03-01T11:30:00+01:00'": 1,
    "column: opens, min: '08:00'": 2,
    "has_columns: {opens: time}": 1,
    "column: flag, values: [true, false]": 1,
    "column: status, values: [paid]": 3,
    "column: status, pattern: '[a-z]+'": 3,
    "check: length(status) = 4": 2,
    "column: mixed, min: 0": _ROWS - 1,
    "column: weight, max: 40": 1,
    "check: cost < 40": 1,
    "unique: [qty, zip, status, flag]": _ROWS - 6,
}
TYPED = {
    "big": [5, 2**53, 2**53 + 1],
    "price": [Decimal("1.10"), Decimal("123456789012345678.01"), Decimal("123456789012345678.02")],
    "ratio": [0.5, 0.1, 1.0],
    "due": [date(2025, 3, 1), date(1, 1, 1), date(9999, 12, 31)],
    "made": [datetime(2025, 3, 1, 12), datetime(2025, 3, 1, 23, 59, 59, 999999), datetime(2025, 3, 2)],
    "sent": [datetime(2025, 3, 1, hour, tzinfo=UTC) for hour in (10, 11, 12, 13)],
    "flag": [True, False],
}
OF_TYPED = {
    "column: big, max: 9007199254740992": 1,
    "column: big, min: 5.5": _ROWS - 2,
    "column: big, values: [5, 9007199254740993, many]": 1,
    "column: big, values: [4.6]": _ROWS,
    "column: price, min: 1.1, max: 123456789012345678.01": 1,
    "column: ratio, min: 0.1, max: 1": 0,
    "column: ratio, values: [0.5, 1]": 1,
    "column: due, values: [2025-03-01, never]": 2,
    "column: due, min: 0001-01-02": 1,
    "column: due, max: 9999-12-30": 1,
    "column: due, min: 0001-01-01, max: 9999-12-31": 0,
    "column: made, max: 2025-03-01": 1,
    "column: made, max: '2025-03-01T23:59:59.999998'": 2,
    "column: sent, max: '2025-03-01T13:00:00+02:00'": 2,
    "column: sent, max: '2025-03-01 12:00'": 1,
    "check: TRY_CAST(made AS DATE) <= '2025-03-01'": 1,
    "column: flag, values: [true, maybe]": 1,
    "check: made + INTERVAL 1 DAY > made": 0,
}
INVALID = [
    "rules: [{check: \"regexp_matches(status, '(')\"}]",
    "rules: [{check: \"amount > 0 OR NOT regexp_full_match(status, '[a')\"}]",
    "rules: [{check: no_such_function(amount) > 0}]",
    "rules: [{check: 'amount >'}]",
    "rules: [{check: status}]",
    "rules: [{check: amount + 1}]",
    "rules: [{check: sum(amount) > 0}]",
    "rules: [{check: created_at > 'lately'}]",
    "rules: [{check: created_at > '2025-13-45'}]",
    "rules: [{check: amount > 'plenty'}]",
    "rules: [{sql: SELECT no_such_column FROM orders}]",
    "where: regexp_matches(status, '(')",
    "where: lower(status)",
    "metrics: {odd: no_such_function(amount)}",
    "metrics: {odd: \"count(CASE WHEN regexp_matches(status, '(') THEN 1 END)\"}",
]


def table_of(columns):
    """Row n has each column's nth value, where there is one."""
    return [{name: its[n] if n < len(its) else its[0] for name, its in columns.items()} for n in range(_ROWS)]


def with_rules(rules, table="orders"):
    """A table's settings, with each rule named after itself."""
    listed = "".join(f"      - {{{rule}, name: {json.dumps(rule)}}}\n" for rule in rules)
    return f"tables:\n  '{table}':\n    time_column: none\n    rules:\n{listed}"


def failing_rows(project, rules):
    result = project.scan()
    assert not result.errors
    found = {each.detail: each.typical for incident in result.incidents for each in incident.anomalies if each.is_rule}
    return dict.fromkeys(rules, 0) | found
