"""Which of a model's columns and rows its SELECT would give alike at another run."""

import pytest
import sqlglot

from headwater.relationships.models.select import ModelSelect


@pytest.mark.parametrize(
    ("sql", "filled", "repeatable", "is_filtered"),
    [
        ("SELECT a, b, now() AS c FROM t", None, "ab", False),
        ("SELECT a, SUM(x) AS b, now() AS c FROM t GROUP BY ALL", None, "ab", False),
        ("SELECT x, current_date - y, z FROM t", (), "ac", False),
        ("SELECT x, '?' FROM t", ("c", "a"), "c", False),
        ("WITH u AS (SELECT *, current_date - x AS age FROM t) SELECT a, age / 7 AS b, c FROM u", None, "ac", False),
        ("WITH u (n) AS (SELECT now()) SELECT *, (SELECT n FROM u) AS c FROM t", None, "ab", False),
        ("SELECT a, b, c FROM t UNION ALL SELECT a, random(), c FROM u", None, "ac", False),
        ("SELECT * REPLACE (now() AS b) FROM t", None, "ac", False),
        ("SELECT * FROM t WHERE a < current_date", None, "abc", True),
        ("WITH u AS (SELECT now() AS n) SELECT * FROM t WHERE a < (SELECT n FROM u)", None, "abc", True),
        ("SELECT unnest(generate_series(x, current_date, INTERVAL 1 DAY)) AS a, b FROM t", None, "ab", True),
    ],
)
def test_the_clock_takes_out_only_the_columns_that_it_feeds(sql, filled, repeatable, is_filtered):
    select = ModelSelect(sqlglot.parse_one(sql, "duckdb"), (), filled, False)
    assert ("".join(select.repeatable("abc")), select.filters_by_the_clock) == (repeatable, is_filtered)


def test_the_text_of_one_dbt_run_is_not_run():
    select = ModelSelect(sqlglot.parse_one("SELECT CAST('?' AS TIMESTAMP) AS a"), (), None, False)
    assert select.sql("duckdb", {}) == "SELECT CAST(NULL AS TIMESTAMP) AS a"


@pytest.mark.parametrize(
    ("sql", "may_vary"),
    [
        ("SELECT a, rank() OVER (ORDER BY b), SUM(c) OVER (ORDER BY b) FROM t", False),
        ("SELECT DISTINCT ON (a) a, b FROM t", True),
        ("SELECT SUM(c) OVER (ORDER BY b ROWS 2 PRECEDING) FROM t", True),
        ("SELECT CAST(Zoned AS DATE), COUNT(*) FROM t GROUP BY 1", True),
    ],
)
def test_ties_and_time_zones_may_vary(sql, may_vary):
    assert ModelSelect(sqlglot.parse_one(sql, "duckdb"), (), None, False).may_vary(["zoned"]) == may_vary
