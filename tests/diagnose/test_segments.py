"""The segment behind a change in a sum, a count, a mean or a ratio."""

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from warehouse import configure, day

from headwater.diagnose.probes.formulas import taken_apart

DAYS, BAD_DAY = 16, 15


def sessions(per_day=1200):
    """Visits from advertisements seldom convert, and their baskets are small."""
    draw, size = np.random.default_rng(3), DAYS * per_day
    days = np.repeat(np.arange(DAYS), per_day)
    frame = pd.DataFrame(
        {
            "session_id": np.arange(size),
            "started_at": day(0) + pd.to_timedelta(days + draw.random(size), "D"),
            "country": draw.choice(["US", "GB", "DE", "FR"], size, p=[0.45, 0.25, 0.15, 0.15]),
            "channel": draw.choice(["web", "app", "ads"], size, p=[0.6, 0.2, 0.2]),
            "device": draw.choice(["phone", "desktop"], size),
        }
    )
    is_paid_for = frame.channel == "ads"
    frame["orders"] = (draw.random(size) < np.where(is_paid_for, 0.05, 0.6)).astype(int)
    frame["basket"] = (draw.gamma(20, 2, size) * np.where(is_paid_for, 0.2, 1)).round(2)
    return frame


def bad(frame, **segment):
    return (frame.started_at >= day(BAD_DAY)) & (frame[list(segment)] == list(segment.values())).all(axis=1)


def explained(project, frame, settings="{}", about=""):
    configure(project, f"tables: {{sessions: {settings}}}")
    assert not project.scan({"sessions": frame}, as_of=day(DAYS + 1.5)).errors
    (incident,) = (each for each in project.incidents(all=True) if about in each.summary)
    return project.explain(incident.id).to_dict()


def bounded(sql, bound):
    return f"{{model: 'off', metrics: {{own: \"{sql}\"}}, rules: [{{metric: own, {bound}}}]}}"


@pytest.mark.parametrize(
    ("sql", "bound", "segment"),
    [
        ("100.0 * sum(orders) / nullif(count(*), 0)", "min: 43", {"country": "US", "channel": "web"}),
        ("1 - count(*) filter (where orders > 0) / count(*)", "max: 0.57", {"country": "GB"}),
        ("avg(basket)", "min: 31", {"country": "US", "channel": "web", "device": "phone"}),
        ("sum(basket)", "min: 37000", {"channel": "app"}),
    ],
)
def test_a_broken_bound_names_the_segment_whose_rate_moved(project, sql, bound, segment):
    frame = sessions()
    frame.loc[bad(frame, **segment), ["orders", "basket"]] = 0, 1.5
    told = explained(project, frame, bounded(sql, bound), "[own")
    assert told["root_cause"]["segment"] == segment
    breakdown = told["rows"][0]["breakdown"]
    assert (breakdown["rate_share"], breakdown["is_mix_shift"]) == (pytest.approx(1, abs=0.3), False)
    assert "which explains" in " ".join(told["explanation"])


def test_a_shift_in_the_mix_is_told_from_a_change_of_rate(project):
    frame = sessions()
    frame = pd.concat([frame, *[frame[bad(frame, channel="ads")]] * 4]).assign(session_id=lambda f: range(len(f)))
    told = explained(project, frame, bounded("sum(orders) / count(*)", "min: 0.4"), "[own")
    assert told["root_cause"]["segment"] == {"channel": "ads"}
    assert "because the mix shifted: the share where channel is 'ads' went from 20% to 5" in told["summary"]
    breakdown = told["rows"][0]["breakdown"]
    assert (breakdown["mix_share"], breakdown["rate_share"]) == pytest.approx((1, 0), abs=0.1)


@pytest.mark.parametrize("damage", ["doubled", "one wild row"])
def test_a_change_that_is_everywhere_or_in_one_row_has_no_segment(project, damage):
    frame = sessions()
    if damage == "doubled":
        frame.loc[bad(frame), "basket"] *= 2
    else:
        frame.loc[len(frame) - 1, "basket"] = 1e5
    told = explained(project, frame, bounded("avg(basket)", "max: 45"), "[own")
    assert told["root_cause"]["segment"] is None
    assert "table-wide" in " ".join(told["explanation"])


def test_nulls_in_a_small_segment_of_two_conditions(project):
    frame = sessions(4000)
    frame.loc[bad(frame, country="DE", channel="app"), "basket"] = None
    assert explained(project, frame, about="null")["root_cause"]["segment"] == {"country": "DE", "channel": "app"}


def test_a_metric_and_the_column_that_it_reads_are_one_incident(project):
    frame = sessions().assign(is_won=lambda f: f.orders > 0).drop(columns="orders")
    frame.loc[bad(frame, country="US"), "is_won"] = False
    cause = explained(project, frame, "{metrics: {conversion: 'count_if(is_won) / count(*)'}}")["root_cause"]
    assert (cause["columns"], cause["segment"]) == (["is_won"], {"country": "US"})


def test_numbers_that_all_grow_are_not_blamed_on_the_segment_that_passes_a_limit(project):
    frame = sessions()
    frame["basket"] *= frame.country.map({"US": 1, "GB": 4, "DE": 1, "FR": 1}) * np.where(bad(frame), 2, 1)
    told = explained(project, frame)
    assert "table-wide" in " ".join(told["explanation"])


def test_a_new_value_with_bad_rows_is_no_shift_in_the_mix(project):
    frame = sessions(300)
    frame.loc[bad(frame, device="phone"), ["country", "basket"]] = "NZ", None
    frame["device"] = "phone"
    assert "all where country is 'NZ'" in explained(project, frame, about="null")["summary"]


def test_a_column_that_mirrors_a_rate_is_no_condition(project):
    frame = sessions()
    frame.loc[bad(frame, country="US"), "orders"] = 0
    frame["receipt"] = np.where(frame.orders > 0, "sent", "unsent")
    told = explained(project, frame, bounded("avg(orders)", "min: 0.4"), "[own")
    assert told["root_cause"]["segment"] == {"country": "US"}


def test_a_row_of_a_table_of_totals_is_a_segment(project):
    draw, cells = np.random.default_rng(0), pd.MultiIndex.from_product([range(40), list("ABCD"), ["tv", "web", "app"]])
    frame = cells.to_frame(index=False, name=["day", "region", "device"])
    frame["views"] = draw.poisson(5000, len(frame))
    is_bad = (frame.day == 39) & (frame.region == "B") & (frame.device == "tv")
    frame = frame.assign(errors=draw.binomial(frame.views, np.where(is_bad, 0.2, 0.02)), day=frame.day.map(day))
    configure(project, "tables: {totals: {metrics: {error_rate: sum(errors) / sum(views)}}}")
    project.scan({"totals": frame}, as_of=day(41.5))
    (incident,) = project.incidents(all=True)
    assert dict(incident.root_cause.segment) == {"region": "B", "device": "tv"}
    assert "There, error_rate went from 0.0" in " ".join(project.explain(incident.id).paragraphs)


def test_the_rows_that_break_a_rule_have_a_segment_until_its_column_is_private(project):
    frame, settings = sessions(200), "{model: 'off', rules: [{check: basket > 0}]%s}"
    frame.loc[bad(frame, country="GB"), "basket"] = -1
    assert explained(project, frame, settings % "", "[basket")["summary"].endswith("all where country is 'GB'")
    assert "GB" not in str(explained(project, frame, settings % ", columns: {country: {private: true}}", "[basket"))


def test_a_private_column_is_not_named_and_its_figures_are_not_given(project):
    frame = sessions(300)
    frame.loc[bad(frame, country="US", channel="web"), "basket"] = 1
    private = ", columns: {country: {private: true}, basket: {private: true}}}"
    told = explained(project, frame, bounded("avg(basket)", "min: 28")[:-1] + private, "[own")
    assert (told["root_cause"]["segment"], told["rows"][0]["breakdown"]) == ({"channel": "web"}, None)


@pytest.mark.parametrize(
    "sql",
    [
        "round(100 * (sum(a) - sum(b)) / sum(a), 9)",
        "count_if(a > 1)::double / count(b)",
        "coalesce(avg(b) filter (where a > 1), 0) * 2 + 1",
        "case when sum(b) = 0 then null else -sum(a) / sum(b) end",
        "sum(a * b) / 4 + count(*)",
        "avg(a / 2)",
    ],
)
def test_a_metric_is_taken_apart_into_sums_that_give_its_value(sql):
    sums = taken_apart(sqlglot.parse_one(sql, "duckdb"))
    above, below = (f"sum({each.sql('duckdb')})" if each else "1" for each in (sums.above, sums.below))
    rows = "(VALUES (1, 5), (2, NULL), (7, 3), (NULL, 4), (3, 8)) AS t (a, b)"
    ((whole, parts),) = duckdb.sql(f"SELECT {sql}, {above} / {below} FROM {rows}").fetchall()
    assert float(parts) == pytest.approx(float(whole))


@pytest.mark.parametrize(
    "sql", ["median(a)", "count(distinct a) / count(*)", "sum(a) * sum(b)", "max(a) - min(a)", "avg(a) / avg(b)"]
)
def test_other_metrics_are_not_taken_apart(sql):
    assert taken_apart(sqlglot.parse_one(sql, "duckdb")) is None
