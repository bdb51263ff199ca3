"""Tables whose rows come by schedule: totals, dimensions, office hours, and loads by the calendar."""

import numpy as np
import pandas as pd
import pytest
from traffic import during, scan, told, visits
from warehouse import START, configure

AGE = np.arange(190)
DATES = pd.date_range(START, periods=len(AGE))


def totals(regions, days=90):
    rng, (day, region) = np.random.default_rng(0), np.divmod(np.arange(days * regions), regions)
    orders = rng.poisson(400 * (1 + region) * np.where(day % 7 < 5, 1, 0.5))
    revenue = (orders * rng.normal(30, 1, len(day))).round(2)
    names = [f"region {each}" for each in region]
    return pd.DataFrame({"created_at": DATES[day], "region": names, "orders": orders, "revenue": revenue})


@pytest.mark.parametrize("regions", [1, 4, 10])
def test_healthy_totals_are_quiet(project, regions):
    assert not scan(project, totals(regions), 90)


def test_missing_regions_and_a_halved_total_are_no_sampling_noise(project):
    frame = totals(10)
    frame.loc[during(frame, 70), "revenue"] /= 2
    found = scan(project, frame[~(during(frame, 50) & (frame.region > "region 6"))], 90)
    assert [(day, column) for day, column, _ in told(found)] == [(50, "region"), (70, "revenue")]
    assert "went missing on 25 February; there were 7 rows (usually 10)" in found[0].summary


def test_a_single_daily_total_that_is_zero(project):
    frame = totals(1)
    frame.loc[during(frame, 50), "revenue"] = 0
    assert told(scan(project, frame, 90)) == [(50, "revenue", "mean")]


def test_a_small_whole_table_that_loses_rows(project):
    frame = visits(50, 1).drop(columns="created_at")
    for day in range(6):
        scan(project, frame, day)
    assert told(scan(project, frame[:35], 6)) == [(6, None, "table_shrank")]


def test_a_peak_in_the_middle_of_each_month_becomes_a_habit(project):
    found = scan(project, visits(100 * np.where(AGE % 7 < 5, 1, 0.5) * np.where(DATES.day == 15, 3, 1)), 190)
    assert all(day < 70 for day, _, _ in told(found))


@pytest.mark.parametrize("loads", [AGE % 3 == 0, DATES.is_month_end], ids=["every third day", "month end"])
def test_a_skipped_load_is_a_gap_whatever_the_interval(new_project, loads):
    assert not scan(new_project("healthy"), visits(50 * loads), 190)
    skipped = np.flatnonzero(loads[:180])[-1]
    assert [each[2] for each in told(scan(new_project("late"), visits(50 * loads * (skipped != AGE)), 190))] == ["gap"]


def test_daylight_saving_moves_office_hours_without_a_gap(project):
    configure(project, "tables: {visits: {grain: hour}}")
    frame = visits(500 * (AGE[:70] % 7 < 5), hours=range(8, 18))[["visit_id", "created_at"]]
    frame["created_at"] = frame.created_at.dt.tz_localize("America/New_York").dt.tz_convert("UTC")
    assert not scan(project, frame, 70)
