import numpy as np
import pandas as pd
import pytest
from traffic import days_of, during, scan, told, visits
from warehouse import START, anomalies, configure, day, orders, save, utc

AGE = np.arange(84)


@pytest.mark.parametrize(
    ("weekdays", "stops", "first_missed"),
    [(range(7), 70, 70), (range(5), 68, 70), ((0, 2, 4), 71, 72)],
    ids=["daily", "weekdays", "three a week"],
)
def test_data_is_late_by_its_own_rhythm(project, weekdays, stops, first_missed):
    frame = visits(100 * np.isin(AGE % 7, weekdays) * (stops > AGE))
    frame["created_at"] = frame.created_at.dt.normalize()
    assert told(scan(project, frame, first_missed + 1.2)) == []  # last night's load may still come
    (incident,) = scan(project, frame, first_missed + 2)
    assert (incident.start, incident.status, incident.severity) == (utc(first_missed), "open", "hard")


@pytest.mark.parametrize("grain", ["day", "hour"])
def test_an_hourly_table_is_late_within_hours(project, grain):
    configure(project, f"tables: {{visits: {{grain: {grain}}}}}")
    frame = visits(1000, 22)
    stopped = frame[frame.created_at < day(21.375)]
    assert told(scan(project, stopped, 21.4)) == []
    (incident,) = scan(project, stopped, 21.55)
    assert (incident.start, incident.status) == (utc(21.375), "open")


def test_an_outage_that_outlasts_the_day_stays_one_incident_and_turns_hard(project):
    frame = visits(1000, 30)
    frame = frame[~frame.created_at.between(day(21.375), day(25))]
    (first,) = scan(project, frame, 21.6)
    (later,) = scan(project, frame, 24.5)
    (over,) = scan(project, frame, 30)
    assert (first.severity, later.severity, over.end) == ("soft", "hard", utc(25))
    assert first.id == later.id == over.id


def test_a_nightly_load_is_not_late_in_the_afternoon(project):
    frame = visits(1000, 40)
    for number in range(30, 38):
        assert told(scan(project, frame[days_of(frame) < number], number + 0.6)) == []
    assert told(scan(project, frame[days_of(frame) < 37], 38.6)) == [(37, None, "gap")]  # by now it always had come


def test_ready_by_states_the_deadline(project):
    configure(project, "tables: {visits: {ready_by: '03:00'}}")
    frame = visits(100, 30)
    assert told(scan(project, frame, 31.1)) == []
    assert told(scan(project, frame, 31.15)) == [(30, None, "gap")]


def test_a_month_end_load_is_late_days_after_the_month_ends(project):
    ends = pd.date_range(START, periods=10, freq="ME")
    frame = pd.DataFrame({"closed_on": ends.repeat(50), "total": np.random.default_rng(0).normal(100, 5, 500)})
    assert not project.scan({"books": frame}, as_of="2025-12-01").incidents
    (incident,) = project.scan({"books": frame}, as_of="2025-12-06").incidents
    assert f"{incident.start:%Y-%m}" == "2025-11"


@pytest.mark.parametrize("seed", range(3))
def test_an_irregular_table_is_late_only_when_far_beyond_its_habit(project, seed):
    frame = visits(1.2, 150, seed)
    assert told(scan(project, frame, 150)) == []
    assert [metric for _, _, metric in told(scan(project, frame, 165))] == ["gap"]


def test_a_static_table_stays_quiet(project):
    codes = pd.DataFrame({"code": [f"C{n}" for n in range(50)], "rate": np.arange(50.0)})
    assert not any(project.scan({"codes": codes}, as_of=day(number)).incidents for number in range(0, 60, 3))


def test_a_day_that_leaves_the_schedule_is_soon_accepted(project):
    frame = visits(100 * ~((AGE % 7 == 6) & (AGE > 30)))
    assert [first for first, _, _ in told(scan(project, frame, 84))] == [34, 41, 48]


def test_holidays_and_quiet_periods_raise_nothing(project):
    configure(project, "holidays: US\nquiet:\n  - {from: 2025-03-03, to: 2025-03-05, reason: migration}\n")
    frame = visits(300, 84)
    frame.loc[during(frame, 56), "amount"] = None
    frame = frame[~days_of(frame).isin([42, 57, 58, 70])]  # 17 February is Washington's Birthday
    assert told(scan(project, frame, 84)) == [(70, None, "gap")]


def test_a_fixed_limit_replaces_the_rhythm(project):
    configure(project, "tables: {visits: {max_silence: 3d}}")
    assert told(scan(project, visits(50 * ~np.isin(AGE, [30, 31, 50, 51, 52])), 84)) == [(50, None, "gap")]


def test_scans_that_are_spared_find_a_gap_within_a_day_when_a_gate_does(new_project, clock):
    scanned, gated, seen = new_project("scanned"), new_project("gated"), []
    rows = [row for row in orders(per_day=240) if row["created_at"] < day(30 + 9 / 24)]
    sources = [save(project.folder / "shop.duckdb", rows) for project in (scanned, gated)]
    for minutes in range(9 * 60, 14 * 60, 40):
        clock.to(30 + minutes / 1440)
        scanned.scan(sources[0])
        gated.gate("orders", sources=[sources[1]], check=False)
        gaps = [[(gap.start, gap.last) for gap in anomalies(each.incidents(), "gap")] for each in (scanned, gated)]
        assert gaps[0] == gaps[1]
        seen.append(bool(gaps[0]))
    assert seen == [False] * 5 + [True] * 3


def test_a_weekend_that_is_often_empty_by_chance_does_not_excuse_a_weekday(project):
    frame = visits(np.where(AGE % 7 < 5, 20, AGE % 3 > 0) * (AGE < 70))
    (incident,) = scan(project, frame, 72.25)
    assert (incident.start, incident.severity) == (utc(70), "hard")


def test_a_table_of_office_hours_may_be_a_nightly_load_at_its_first_scan(project):
    frame = visits(1000, 30)
    assert told(scan(project, frame[frame.created_at.dt.hour.between(8, 17)], 30.65)) == []


def test_a_first_load_does_not_make_a_few_rows_a_week_look_like_a_schedule(project):
    weekly = np.array([190, 2, 1, 2, 1, 1, 2, 1, 3, 2, 1, 2])
    assert told(scan(project, visits(np.repeat(weekly, 7) * (AGE % 7 == 1)), 100)) == []
