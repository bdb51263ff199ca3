"""A table with one row every few minutes or hours is judged point by point."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest
from warehouse import START, anomalies, configure, day, orders, save, utc

from headwater import BlockedError
from headwater.detect import checkpoints

HOUR = 1 / 24


def traffic(days=24, minutes=60, seed=0):
    """Busy at two in the afternoon, and quiet at weekends. It is indexed by the number of the day."""
    number = np.arange(days * 1440 // minutes) * minutes / 1440
    draw, busy = np.random.default_rng(seed), np.exp(-(((number % 1 * 24 - 14) / 4) ** 2))
    requests = draw.poisson((200 + 2000 * busy) * np.where(number % 7 >= 5, 0.4, 1)).astype(float)
    latency = draw.lognormal(4.8, 0.05, len(number)).round(2)
    at = START + pd.to_timedelta(np.arange(len(number)) * minutes, "min")
    return pd.DataFrame({"at": at, "requests": requests, "latency": latency}, index=number)


def during(rows, first, hours):
    return (rows.index >= first - 1e-9) & (rows.index < first + hours * HOUR - 1e-9)


def scan(project, rows, until=None):
    """Gives all the incidents, oldest first."""
    with duckdb.connect(path := project.folder / "ops.duckdb") as connection:
        connection.register("given", rows if until is None else rows[rows.index < until - 1e-9])
        connection.execute("CREATE OR REPLACE TABLE kpi AS FROM given")
    assert not project.scan(path, as_of=day(until or np.ceil(rows.index[-1]))).errors
    return sorted(project.incidents(all=True), key=lambda incident: incident.start)


@pytest.mark.parametrize(
    ("minutes", "watched"), [(1, "by minute"), (15, "by 15 minutes"), (60, "by hour"), (240, "by 4 hours")]
)
def test_a_healthy_series_is_watched_at_its_own_grain_and_raises_nothing(project, minutes, watched):
    assert scan(project, traffic(minutes=minutes)) == []
    (table,) = project.tables()
    assert (table.watched, table.interval_seconds, table.bucket) == (watched, 60 * minutes, "day")
    assert table.grain == ("hour" if minutes >= 60 else "minute")


def test_ids_late_stamps_and_missing_rows_do_not_hide_a_series(project):
    rows, draw = traffic(minutes=5), np.random.default_rng(1)
    rows = rows.assign(id=range(len(rows)), at=rows["at"] + pd.to_timedelta(draw.integers(0, 20, len(rows)), "s"))
    scan(project, rows[draw.random(len(rows)) > 0.2])
    assert project.tables()[0].interval_seconds == 300


def test_events_are_no_series_even_where_they_are_evenly_spaced(project):
    even = [row | {"created_at": START + timedelta(minutes=30 * n)} for n, row in enumerate(orders(20, 48))]
    by_chance = [{"created_at": row["created_at"], "amount": row["amount"]} for row in orders(20)]
    save(path := save(project.folder / "shop.duckdb", even), by_chance, "payments")
    assert [table.interval_seconds for table in project.scan(path, as_of=day(20)).tables] == [None, None]


@pytest.mark.parametrize("minutes", [5, 60])
@pytest.mark.parametrize(
    ("column", "first", "hours", "factor"),
    [("latency", 17.5, 1, 3), ("requests", 17.5, 2, 0.1), ("requests", 17.125, 2, 5), ("requests", 17.5, 5, 0.4)],
    ids=["spike", "dip", "day's traffic at night", "no afternoon peak"],
)
def test_a_passing_fault_is_one_incident_with_its_times(project, minutes, column, first, hours, factor):
    rows = traffic(minutes=minutes)
    rows.loc[during(rows, first, hours), column] *= factor
    (incident,) = scan(project, rows)
    assert (incident.start, incident.end) == (utc(first), utc(first) + timedelta(hours=hours))
    assert (incident.root_cause.columns, incident.anomalies[0].metric) == ((column,), "point_value")
    with duckdb.connect(project.folder / "ops.duckdb") as connection:
        assert len(connection.sql(incident.anomalies[0].probe.sql).fetchall()) == hours * 60 // minutes


def test_a_spike_is_told_with_its_size_and_only_warns(project):
    rows = traffic()
    rows.loc[17.5, "latency"] = 400
    (incident,) = scan(project, rows)
    assert incident.summary == "kpi: latency was 400 at 12:00 on 23 January (usually 119)"
    assert incident.severity == "soft"


def test_a_spike_is_reported_by_the_next_scan_and_a_dip_waits_for_one_more_point(project):
    rows = traffic()
    rows.loc[17.5, "latency"] *= 3
    rows.loc[during(rows, 19.5, 2), "requests"] *= 0.1
    assert [each.is_open for each in scan(project, rows, 17.5 + HOUR)] == [True]
    assert [each.is_open for each in scan(project, rows, 19.5 + HOUR)] == [False]
    assert [each.start for each in scan(project, rows, 19.5 + 2 * HOUR)] == [utc(17.5), utc(19.5)]


@pytest.mark.parametrize("column", ["latency", "requests"])
def test_a_shift_stays_open_for_a_week_and_is_then_the_new_normal(project, column):
    rows = traffic(45)
    rows.loc[17.5:, column] *= 2
    assert [(each.start, each.end) for each in scan(project, rows, 22)] == [(utc(17.5), None)]
    (incident,) = scan(project, rows)
    assert (incident.end, incident.anomalies[0].outcome) == (utc(24.5), "adopted")


def test_a_shift_that_blocks_waits_for_a_person(project):
    configure(project, "tables: {kpi: {block_on: soft}}")
    rows = traffic(45)
    rows.loc[17.5:, "latency"] *= 2
    scan(project, rows, 17)
    (incident,) = scan(project, rows)
    assert incident.is_open and project.tables()[0].health == "blocked"


def test_a_change_of_unit_is_hard_and_begins_with_its_first_point(project):
    rows = traffic()
    rows.loc[22.25:, "latency"] *= 1000
    (incident,) = scan(project, rows)
    assert (incident.start, incident.severity, incident.is_open) == (utc(22.25), "hard", True)
    assert "about 1,000 times its usual size since 06:00 on 28 January" in incident.summary


def test_a_hard_change_is_still_told_as_going_on_after_a_week(project):
    rows = traffic(33)
    rows.loc[22.25:, "latency"] *= 1000
    scan(project, rows, 22)
    assert "since 06:00 on 28 January" in scan(project, rows)[0].summary


def test_rows_that_came_while_nobody_scanned_were_not_added_to_history(project):
    scan(project, traffic(), 16)
    assert scan(project, traffic()) == []


def test_a_flat_line_is_reported_from_when_it_began(project):
    rows = traffic(minutes=10)
    rows.loc[during(rows, 17.25, 9), "latency"] = 121
    (incident,) = scan(project, rows)
    assert incident.summary == "kpi: latency stood still at 121 from 06:00 to 14:50 on 23 January"


def test_a_series_that_pauses_each_night_and_weekend_has_no_flat_line(project):
    rows = traffic(minutes=30)
    rows.loc[(rows.index % 1 < 0.3) | (rows.index % 7 >= 5), "requests"] = 0
    assert anomalies(scan(project, rows), "flat_line") == []


def test_a_change_of_rhythm_within_the_usual_range_is_reported(project):
    rows = traffic(minutes=10)
    rows["latency"] = 50 + 20 * np.sin(rows.index * 7.3) + np.random.default_rng(0).normal(0, 0.1, len(rows))
    rows.loc[during(rows, 17.25, 24), "latency"] = 50 + 15 * (-1) ** np.arange(144)
    (incident,) = scan(project, rows)
    assert (incident.start, incident.end) == (utc(17.25), utc(18.25))
    assert "latency moved by about 30 from one row to the next" in incident.summary


def test_a_nightly_batch_is_a_habit_even_an_hour_late(project):
    rows = traffic(40)
    hours = (rows.index % 1 * 24).round()
    rows.loc[hours == np.where(rows.index < 20, 2, 3), "latency"] *= 4
    assert scan(project, rows) == []


def test_a_spike_does_not_hide_another_a_week_later(project):
    rows = traffic(32)
    rows.loc[[23.5, 30.5], "latency"] *= 3
    assert [each.start for each in scan(project, rows)] == [utc(23.5), utc(30.5)]


def test_the_same_hour_going_wrong_day_after_day_is_one_incident(project):
    rows = traffic()
    rows.loc[[17.25, 18.25, 19.25], "latency"] *= 3
    assert [(each.start, each.end) for each in scan(project, rows)] == [(utc(17.25), utc(19.25 + HOUR))]


def test_an_outage_does_not_take_in_a_fault_that_began_hours_before(project):
    rows = traffic()
    rows.loc[23.5:, "latency"] *= 100
    assert [each.anomalies[0].metric for each in scan(project, rows, 27)] == ["point_value", "gap"]


def test_a_monthly_batch_becomes_a_habit(project):
    rows = traffic(100)
    rows.loc[(rows["at"].dt.day == 1) & (rows["at"].dt.hour == 2), "latency"] *= 4
    assert [f"{each.start:%d %B}" for each in scan(project, rows)] == ["01 February"]


def test_noise_with_a_long_tail_is_seldom_reported(project):
    rows = traffic(100)
    rows["latency"] = np.random.default_rng(0).lognormal(5, 1, len(rows))
    assert len(scan(project, rows)) <= 5  # by its peaks alone, it would be three times as many


def test_a_success_rate_that_falls_by_a_few_points_is_reported(project):
    rows = traffic().assign(success=lambda rows: np.random.default_rng(0).normal(99.9, 0.02, len(rows)))
    rows.loc[during(rows, 17.5, 5), "success"] -= np.array([1, 3, 2, 1, 1])
    assert [each.summary for each in scan(project, rows)] == [
        "kpi: success was down to 96.9 from 12:00 to 16:00 on 23 January (usually 99.9)"
    ]


def test_a_counter_and_a_flag_do_not_hide_a_series(project):
    rows = traffic()
    scan(project, rows.assign(requests=rows.requests.cumsum().astype(int), failed=rows.latency > 130))
    assert project.tables()[0].watched == "by hour"


def test_a_row_from_decades_ago_and_a_long_outage_are_passed_over(project):
    rows = traffic(100, minutes=5)
    rows.loc[0, "at"] = pd.Timestamp("1971-03-04")
    rows.loc[90.5, "latency"] = 900
    rows = rows[(rows.index < 20) | (rows.index >= 70)].copy()
    rows.loc[during(rows, 19.875, 3), "latency"] *= 4
    found = anomalies(scan(project, rows), "point_value")
    assert [(each.start, each.end) for each in found] == [(utc(19.875), utc(20)), (utc(90.5), utc(90.5 + HOUR / 12))]
    assert len(project.metrics("kpi", "latency", "point_value")[0].points) == 5000


@pytest.mark.parametrize("stamp", ["loaded_at", "created_at"])
def test_the_time_of_a_load_does_not_hide_a_series(project, stamp):
    rows = traffic(minutes=5)
    scan(project, rows.assign(**{stamp: rows["at"].dt.ceil("h") + timedelta(seconds=20)}))
    assert [(table.time_column, table.watched) for table in project.tables()] == [("at", "by 5 minutes")]


def test_a_frame_is_held_for_wrong_points_in_any_of_its_days(project):
    rows = traffic()
    scan(project, rows, 21)
    rows.loc[during(rows, 21.25, 16), "latency"] *= 1000
    with pytest.raises(BlockedError, match="1,000 times"):
        project.check(rows.loc[21:].reset_index(drop=True), "kpi")


def test_columns_that_go_wrong_within_the_hour_are_one_incident(project):
    rows = traffic(minutes=5)
    rows.loc[during(rows, 17.5, 1), "latency"] *= 5
    rows.loc[during(rows, 17.5 + HOUR / 4, 1), "requests"] *= 0.05
    (incident,) = scan(project, rows)
    assert sorted(incident.root_cause.columns) == ["latency", "requests"]


@pytest.mark.parametrize("hour", [3, 8, 15])
def test_the_first_hours_of_a_day_are_not_compared_with_whole_days(project, hour):
    assert scan(project, traffic(minutes=10), 22 + hour * HOUR) == []


def test_nightly_loads_are_not_late_and_their_faults_stay_apart(project):
    rows = traffic()
    rows.loc[[19.125, 19.75], "latency"] *= 3
    for night in range(18, 22):
        incidents = scan(project, rows[rows.index < night], night + 0.6)
    assert [(each.start, each.onset) for each in incidents] == [(utc(n), utc(n)) for n in (19.125, 19.75)]


def test_a_false_alarm_is_not_raised_again_unless_it_is_larger(project):
    rows = traffic()
    rows.loc[[17.5, 19.25, 21.75], "latency"] = 400, 420, 900
    project.mark(scan(project, rows, 18)[0].id, "false-alarm")
    assert [each.start for each in scan(project, rows)] == [utc(17.5), utc(21.75)]


def test_a_repaired_point_clears(project):
    rows, spoilt = traffic(), traffic()
    spoilt.loc[22.5, "latency"] *= 3
    scan(project, spoilt, 23)
    assert [each.anomalies[0].outcome for each in scan(project, rows)] == ["cleared"]


@pytest.mark.parametrize(
    ("settings", "starts"),
    [
        ("monitors: [{column: latency, model: 'off'}]", []),
        ("monitors: [{column: latency, metric: point_value, max: 190}]", [17.5, 20.5]),
        ("monitors: [{column: latency, smallest_change: 1}]", [20.5]),
        ("quiet: [{from: 2025-01-23, to: 2025-01-23}]", [20.5]),
        ("grain: hour", [17.5, 20.5]),
        ("grain: day", []),
    ],
)
def test_settings_apply_to_points(project, settings, starts):
    configure(project, f"tables: {{kpi: {{{settings}}}}}")
    rows = traffic()
    rows.loc[[17.5, 20.5], "latency"] = 200, 300
    assert [each.start for each in scan(project, rows)] == list(map(utc, starts))


def test_a_fixed_limit_is_met_again_before_the_old_level_is(project):
    configure(project, "tables: {kpi: {monitors: [{column: latency, metric: point_value, max: 250}]}}")
    rows = traffic()
    rows.loc[21.5:, "latency"] *= 1.7
    rows.loc[21.5, "latency"] = 260
    assert [each.end for each in anomalies(scan(project, rows), "point_value")] == [utc(21.5 + HOUR)]


def test_metrics_gives_each_point_with_its_band(project):
    rows = traffic()
    rows.loc[22.5, "latency"] = 400
    scan(project, rows)
    (series,) = project.metrics("kpi", "latency", "point_value")
    assert [point.value for point in series.points] == rows.latency.tolist()
    assert [point.start for point in series.points if point.anomalous] == [utc(22.5)]
    assert series.points[0].upper is None and series.points[-1].lower < 120 < series.points[-1].upper < 200


def test_making_a_column_private_takes_its_points_out_of_the_store(project):
    rows = traffic()
    rows.loc[22.5, "latency"] = 987.125
    scan(project, rows, 23)
    configure(project, "tables: {kpi: {columns: {latency: {private: true}}}}")
    assert anomalies(scan(project, rows), "point_value") == []
    with closing(sqlite3.connect(path := project.folder / ".headwater" / "state.db")) as store:
        assert {tuple(json.loads(each)) for (each,) in store.execute("SELECT point_fields FROM buckets")} == {
            ("requests",)
        }
    assert np.float64(987.125).tobytes() not in path.read_bytes()


@pytest.mark.parametrize("suffix", [".csv", ".sqlite"])
def test_files_and_other_engines_give_the_same(project, suffix):
    rows = traffic()
    rows.loc[17.5, "latency"] *= 3
    records = [each | {"at": each["at"].to_pydatetime()} for each in rows.to_dict("records")]
    found = project.scan(save(project.folder / f"kpi{suffix}", records, "kpi"), as_of=day(24)).incidents
    assert [each.start for each in found] == [utc(17.5)]


@pytest.mark.parametrize(("seed", "minutes"), [(1, 60), (2, 20), (3, 360)])
def test_resuming_finds_what_one_replay_does(new_project, monkeypatch, seed, minutes):
    draw, rows = np.random.default_rng(seed), traffic(260, minutes, seed)
    for first in draw.uniform(10, 260, 30):
        chosen, column = during(rows, first, draw.choice([1, 8, 60, 300])), draw.choice(["requests", "latency"])
        noise = draw.lognormal(0, 0.3, chosen.sum())
        rows.loc[chosen, column] = rows.loc[chosen, column] * [0, 0.3, 3, np.nan, noise][draw.integers(5)]
    resumed, replayed = new_project("resumed"), new_project("replayed")
    for until in (140, 171.3, 215.6):
        scan(resumed, rows, until)
    found = [anomalies(scan(resumed, rows))]
    with closing(sqlite3.connect(resumed.folder / ".headwater" / "state.db")) as store:
        assert store.execute("SELECT COUNT(*) FROM checkpoints").fetchone()[0]
    monkeypatch.setattr(checkpoints, "wanted", lambda context: [])
    found.append(anomalies(scan(replayed, rows)))
    ours, theirs = (
        {replace(a, incident=None, probe=None, tracking=None) for a in its if a.is_of_points and a.outcome != "cleared"}
        for its in found
    )
    assert ours == theirs and len(ours) > 10
