import numpy as np
import pandas as pd
import pytest
from traffic import days_of, during, scan, told, visits
from warehouse import START, anomalies, configure, utc

from headwater import ConfigError

AGE = np.arange(126)
WEEK = np.array([1.2, 1.1, 1, 1, 0.9, 0.3, 0.2])[AGE % 7]
DATES = pd.date_range(START, periods=len(AGE))
MODELS = ["smoothing", "rolling_average", "robust_z", "autoregressive", "ensemble"]


@pytest.mark.parametrize(
    "per_day",
    [400 * WEEK, 50 * np.exp(AGE / 40), 12 * WEEK, 200 * np.where(DATES.is_month_end, 4, WEEK), 300 * (WEEK > 0.5)],
    ids=["weekly", "growing", "tiny", "month end", "weekdays"],
)
def test_healthy_tables_stay_within_their_budget_once_learned(new_project, per_day):
    raised = [told(scan(new_project(str(seed)), visits(per_day, seed=seed), 126)) for seed in range(5)]
    assert sum(first >= 28 for each in raised for first, _, _ in each) <= 1  # 0.2 in 100 days


def test_a_weekday_as_quiet_as_a_sunday_is_an_incident(project):
    assert told(scan(project, visits(600 * np.where(AGE == 58, 0.2, WEEK)), 126)) == [(58, None, "row_count")]


def test_an_hourly_table_has_a_daily_season(project):
    configure(project, "tables: {visits: {grain: hour}}")
    frame = pd.concat([visits(2400, 21, hours=range(8, 18)), visits(480, 21, seed=1)]).drop(columns="visit_id")
    noon = during(frame, 17, share=0.9) & (frame.created_at.dt.hour == 12)
    (incident,) = scan(project, frame[~noon], 21)
    assert (incident.start, incident.anomalies[0].metric) == (utc(17.5), "row_count")


def test_only_a_harmful_and_material_change_counts(project):
    frame = visits(4000, 45)
    frame.loc[during(frame, 30), "score"] = frame.score.fillna(frame.score.bfill())  # fewer nulls
    frame.loc[during(frame, 35, share=0.005), "amount"] = None
    frame.loc[during(frame, 40, share=0.05), "amount"] = None
    (incident,) = scan(project, frame, 45)
    assert (told([incident]), incident.severity) == ([(40, "amount", "null_rate")], "hard")


def test_one_fault_does_not_hide_the_next(project):
    frame = visits(200, 90)
    for first in (30, 37, 50, 60, 80):
        frame.loc[during(frame, first, first + 1, 0.7), "score"] = None
    found = scan(project, frame, 90)
    assert told(found) == [(first, "score", "null_rate") for first in (30, 37, 50, 60, 80)]
    assert {incident.severity for incident in found} == {"soft"}  # it has always had some nulls


def test_a_lasting_soft_change_is_adopted_once_and_going_back_is_no_news(project):
    frame = visits(300, 120)
    frame.loc[during(frame, 40, 89), "amount"] *= 3
    (incident,) = scan(project, frame, 120)
    assert (incident.start, incident.end) == (utc(40), utc(47))
    assert "normal" in incident.summary


def test_a_hard_break_is_never_adopted_and_its_end_is_no_news(project):
    frame = visits(300, 100)
    frame.loc[during(frame, 40, 79, 0.4), "amount"] = 0
    scan(project, frame, 39)
    (incident,) = scan(project, frame, 75)
    assert (incident.status, incident.severity) == ("open", "hard")
    (ended,) = scan(project, frame, 100)
    assert (ended.id, ended.end) == (incident.id, utc(80))


def test_a_short_history_has_wide_bands_and_says_so(project, clock):
    frame = visits(300, 60)

    def width():
        (series,) = project.metrics("visits", metric="row_count")
        return series.points[-1].upper / series.points[-1].lower

    scan(project, frame, 10)
    clock.to(10)
    early, (young,) = width(), project.tables()
    clock.to(60)
    scan(project, frame, 60)
    assert (young.health, young.learning, project.tables()[0].health) == ("learning", True, "ok")
    assert early > width()


@pytest.mark.parametrize(
    ("column", "spoil", "metric"),
    [
        ("score", lambda values: 50 + (values - 50) * 2.2, "shape_change"),
        ("path", lambda values: values.str.replace("-", "_"), "format_change"),
        ("country", lambda values: values.replace({"DE": "GB", "GB": "DE"}), "mix_change"),
        ("country", lambda values: values.replace({"GB": "UK"}), "new_value_rate"),
        ("country", lambda values: values.replace({"NL": "DE"}), "vanished_value_rate"),
    ],
)
def test_whole_distributions_are_watched(project, column, spoil, metric):
    frame = visits(1500, 45)
    frame.loc[during(frame, 38, 39), column] = spoil(frame[column])
    (incident,) = scan(project, frame, 45)
    assert [(each.column, each.start) for each in anomalies([incident], metric)] == [(column, utc(38))]


def test_values_that_come_and_go_by_nature_stop_being_news(project):
    frame = visits(400, 120)
    frame["release"] = "v" + ((days_of(frame) + frame.visit_id % 15) // 10).astype(str)
    assert [each for each in told(scan(project, frame, 120)) if each[0] >= 35] == []


def test_a_level_that_wanders_may_cross_zero(project):
    frame = visits(300, 126)
    weather = 14 - AGE / 7 + np.random.default_rng(0).normal(0, 2, len(AGE))
    frame["celsius"] = weather[days_of(frame)] + np.random.default_rng(1).normal(0, 2, len(frame))
    assert told(scan(project, frame, 126)) == []


@pytest.mark.parametrize("column", ["amount", "score"])
def test_slow_drift_is_found_once(project, column):
    frame = visits(500, 180)
    ramp = (days_of(frame) - 80).clip(0) / 100
    if column == "amount":
        frame["amount"] *= np.exp(0.9 * ramp)
    else:
        frame.loc[np.random.default_rng(0).random(len(frame)) < 0.45 * ramp, "score"] = None
    (incident,) = scan(project, frame, 180)
    assert utc(80) <= incident.start <= utc(115)
    assert incident.anomalies[0].column == column
    assert "drifted" in incident.summary


def test_an_odd_combination_is_found_on_request(new_project):
    frame = visits(900, 120)[["visit_id", "created_at"]]
    rng, number = np.random.default_rng(0), days_of(frame)
    mood = rng.normal(0, 0.15, 120)
    for place in range(8):  # they always move together, but for one day
        its = np.where(np.arange(120) == 100, 0.45 * (-1) ** place, mood)
        frame[f"reading_{place}"] = rng.lognormal(3 + its[number], 0.5)
    plain, asked = new_project("plain"), new_project("asked")
    configure(asked, "tables: {visits: {combinations: true}}")
    assert told(scan(plain, frame, 120)) == []
    assert told(scan(asked, frame, 120)) == [(100, None, "odd_combination")]


@pytest.mark.parametrize("model", MODELS)
def test_each_model_finds_a_fault_and_says_why(project, model):
    configure(project, f"tables: {{visits: {{model: {model}}}}}")
    frame = visits(300, 60)
    frame.loc[during(frame, 50), "amount"] *= 10
    (incident,) = scan(project, frame, 60)
    lead = incident.anomalies[0]
    assert lead.lower < lead.expected < lead.upper < lead.observed
    assert lead.expected == pytest.approx(np.exp(3), rel=0.1)
    assert lead.model in project.explain(incident.id).findings[0]


def test_sensitivity_decides_a_borderline_case(new_project):
    frame = visits(600, 70)
    frame.loc[during(frame, 50), "amount"] *= 1.17
    frame.loc[during(frame, 60), "amount"] *= 1.42
    found = {}
    for level in ("low", "medium", "high"):
        configure(project := new_project(level), f"sensitivity: {level}")
        found[level] = [first for first, column, _ in told(scan(project, frame, 70)) if column == "amount"]
    assert found == {"low": [], "medium": [60], "high": [50, 60]}


def test_monitors_set_thresholds_smallest_changes_and_switch_series_off(project):
    configure(
        project,
        """
        tables:
          visits:
            monitors:
              - {metric: row_count, min: 400}
              - {column: path, model: off}
              - {column: amount, metric: null_rate, smallest_change: 0.5}
        """,
    )
    frame = visits(np.where(np.arange(50) == 2, 350, 500))
    frame.loc[during(frame, 30), "path"] = None
    frame.loc[during(frame, 35, share=0.3), "amount"] = None
    frame.loc[during(frame, 40, share=0.8), "amount"] = None
    found = scan(project, frame, 50)
    assert told(found) == [(2, None, "row_count"), (40, "amount", "null_rate")]
    assert "a limit of 400" in project.explain(found[0].id).findings[0]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("monitors: [{metric: nul_rate}]", "null_rate"),
        ("monitors: [{metric: mean, model: threshold}]", "needs a min"),
        ("monitors: [{window: 1}]", "window must be"),
        ("sensitivity: loud", "'high'"),
        ("max_silence: soon", "6h"),
        ("holidays: Atlantis", "no holiday calendar"),
        ("quiet: [{from: 2025-02-01}]", "has no to"),
        ("quiet: [{from: 2025-02-03, to: 2025-02-01}]", "ends before"),
    ],
)
def test_a_bad_setting_is_named(project, entry, said):
    configure(project, f"tables:\n  visits:\n    {entry}\n")
    with pytest.raises(ConfigError, match=said):
        project.scan({"visits": visits(5, 5)})


def test_a_fault_in_the_first_week_does_not_hide_a_later_one(project):
    frame = visits(300, 40)
    frame.loc[during(frame, 3, 4, share=0.5) | during(frame, 30, share=0.1), "amount"] = None
    (incident,) = scan(project, frame, 40)
    assert (told([incident]), incident.severity) == ([(30, "amount", "null_rate")], "hard")


def test_a_second_time_that_is_shifted_back(project):
    frame = visits(300, 40)
    frame["updated_at"] = frame.created_at - pd.to_timedelta(during(frame, 30) * 5, "h")
    assert told(scan(project, frame, 40)) == [(30, "updated_at", "backdated_rate")]


def test_a_run_is_compared_with_what_was_usual_on_all_its_days(project):
    (incident,) = scan(project, visits(2000 * WEEK[:70] * np.where((AGE[:70] >= 55) & (AGE[:70] < 60), 0.4, 1)), 70)
    assert "(usually 2," in incident.summary or "(usually 1,9" in incident.summary  # and not its first Sunday's 400


def test_a_rare_flag_that_multiplies(project):
    frame = visits(1000, 45)
    frame["is_fraud"] = (np.random.default_rng(0).random(len(frame)) < 0.02) | during(frame, 40, 42, share=0.1)
    assert told(scan(project, frame, 45)) == [(40, "is_fraud", "share")]
