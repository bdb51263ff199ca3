"""What fails to come: a peak of the calendar, a rare value, and ids from their usual range."""

import struct

import numpy as np
import pandas as pd
import pytest
from traffic import days_of, scan, told, visits
from warehouse import START, configure, day, orders, save

DATES = pd.date_range(START, periods=230)
AGE = np.arange(len(DATES))
FIFTEENTH, LAST_FIFTEENTH = DATES.day == 15, 221


def off_weekends(due, roll):
    return DATES.isin(np.busday_offset(DATES[due].to_numpy("datetime64[D]"), 0, roll))


def with_peaks(peaks, without=()):
    rows = 40 + 160 * (peaks & ~np.isin(AGE, without))
    return visits(rows)[["visit_id", "created_at", "amount"]]


def once_learned(incidents):
    return [each for each in incidents if each.start.month > 4]


@pytest.mark.parametrize(
    ("peaks", "says"),
    [
        (FIFTEENTH, "on the 15th of each month did not come on 15 August"),
        (off_weekends(DATES.day == 10, "forward"), "around the 10th of each month did not come on 11 August"),
        (off_weekends(DATES.is_month_end, "backward"), "on the last working day of each month did not come on 31 July"),
        (AGE % 7 == 6, "every Sunday did not come on 17 August"),
    ],
    ids=["date", "sliding", "last working day", "weekly"],
)
def test_a_peak_that_does_not_come_is_reported_with_its_schedule(project, peaks, says):
    (incident,) = once_learned(scan(project, with_peaks(peaks, np.flatnonzero(peaks)[-1]), 230))
    assert incident.summary.startswith(f"visits: the peak that usually comes {says} (")
    assert incident.severity == "soft"


def test_a_peak_is_missed_the_next_night_and_cleared_if_it_was_only_late(project):
    frame = with_peaks(FIFTEENTH | (AGE == LAST_FIFTEENTH + 2), LAST_FIFTEENTH)
    assert not once_learned(scan(project, frame, LAST_FIFTEENTH + 0.5))
    (incident,) = once_learned(scan(project, frame, LAST_FIFTEENTH + 2))
    assert (incident.status, told([incident])) == ("open", [(LAST_FIFTEENTH, None, "missed_peak")])
    (incident,) = once_learned(scan(project, frame, LAST_FIFTEENTH + 4))
    assert incident.anomalies[0].outcome == "cleared"


def test_a_peak_in_a_total_is_missed(project):
    frame = visits(80, 230)[["created_at", "amount"]]
    frame.loc[days_of(frame).isin(np.flatnonzero(FIFTEENTH)[:-1]), "amount"] *= 5
    (incident,) = once_learned(scan(project, frame, 230))
    assert told([incident]) == [(LAST_FIFTEENTH, "amount", "missed_peak_in_total")]
    (stored,) = (each for each in incident.anomalies if each.metric == "missed_peak_in_total")
    assert stored.expected > 4 * stored.observed


def test_a_peak_that_comes_in_part_fell_short(project):
    frame = visits(40 + 360 * FIFTEENTH - 230 * (AGE == LAST_FIFTEENTH))[["visit_id", "created_at"]]
    (incident,) = once_learned(scan(project, frame, 230))
    assert "the peak that usually comes on the 15th of each month fell short on 15 August" in incident.summary


def test_a_column_whose_values_take_turns_to_be_away_is_reported_twice(project):
    frame = visits(150, 110)[["visit_id", "created_at"]]
    agent = np.random.default_rng(0).integers(0, 50, len(frame))
    frame["agent"] = [f"agent {n}" for n in agent]
    found = scan(project, frame[(days_of(frame) - 30) // 10 != agent], 110)
    assert told(found) == [(30, "agent", "value_vanished"), (40, "agent", "value_vanished")]


@pytest.mark.parametrize("months", [3, 6])
def test_a_tables_first_day_is_no_precedent_for_a_fault_on_the_first_of_a_month(project, months):
    first = np.flatnonzero(DATES.day == 1)
    frame = visits(200 * (first[0] <= AGE[: first[months] + 1]))[["created_at", "amount"]]
    share = np.where(days_of(frame) == first[months], 0.2, 0.04)
    frame["amount"] = frame.amount.mask(np.random.default_rng(0).random(len(frame)) < share)
    assert told(scan(project, frame, int(first[months]) + 1)) == [(first[months], "amount", "null_rate")]


def test_peaks_at_random_have_no_schedule(project):
    found = scan(project, with_peaks(np.random.default_rng(0).random(len(AGE)) < 0.1), 230)
    assert not [each for each in told(found) if each[2].startswith("missed")]


def with_rare(form, is_rare):
    frame = visits(200, 90)[["visit_id", "created_at"]]
    is_rare = is_rare(days_of(frame).to_numpy(), np.random.default_rng(1).random(len(frame)))
    return frame.assign(rare=np.where(is_rare, *form))


@pytest.mark.parametrize(
    ("form", "says"),
    [
        ((True, False), "no row had rare = 'true' since 17 March (usually 1% of rows do)"),
        (("SPRING", None), "rare was null in every row since 17 March (usually 1% of rows are not)"),
        ((2.5, 0.0), "rare was zero in every row since 17 March (usually 1% of rows are not)"),
    ],
)
def test_a_rare_value_that_stops_is_dated_from_the_first_day_without_it(project, form, says):
    frame = with_rare(form, lambda day, draw: (draw < 0.01) & (day < 70))
    assert not scan(project, frame, 72)
    (incident,) = scan(project, frame, 80)
    assert (incident.summary, incident.status, incident.severity) == (f"visits: {says}", "open", "soft")


def test_a_rare_value_that_comes_back_has_recovered(project):
    (incident,) = scan(project, with_rare(("fraud", "fine"), lambda day, draw: (draw < 0.01) & (day // 10 != 7)), 90)
    assert (incident.anomalies[0].metric, incident.anomalies[0].outcome) == ("value_vanished", "recovered")


def test_a_rare_value_that_comes_in_bursts_may_stay_away(project):
    frame = with_rare((True, False), lambda day, draw: (draw < 0.08) & np.isin(day, [3, 11, 25, 30, 44, 58, 66]))
    assert not [each for each in told(scan(project, frame, 90)) if each[2] == "value_vanished"]


def test_an_outcome_that_is_set_weeks_later_has_not_stopped(project):
    frame = with_rare((True, False), lambda day, draw: draw < 0.02 * np.clip((82 - day) / 17, 0, 1))
    assert not scan(project, frame, 90)


def with_ids(column, ids):
    frame = visits(100, 50)[["visit_id", "created_at"]]
    frame["visit_id"] += 70_000
    return frame.assign(**{column: ids(frame, days_of(frame) >= 45, np.random.default_rng(2))})


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        ("visit_id", lambda frame, late, _: frame.visit_id + 100_000 * late),
        ("visit_id", lambda frame, late, _: frame.visit_id - late * frame.visit_id[late].min()),
        ("customer_id", lambda frame, late, rng: rng.integers(1, 4000, len(frame)) + 4000 * late),
        ("customer_id", lambda f, late, rng: rng.integers(1, 900, len(f)) + 2000 * (late & (f.visit_id % 5 == 0))),
    ],
    ids=["leap", "restart", "reference", "a fifth of the references"],
)
def test_ids_from_another_range(project, column, ids):
    (incident,) = scan(project, with_ids(column, ids), 50)
    assert incident.summary.startswith(f"visits: {column} had ids from another range since 20 February (around ")


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        ("visit_id", lambda frame, late, _: frame.visit_id + 10_000 * late),
        ("visit_id", lambda frame, _, rng: rng.integers(-(2**62), 2**62, len(frame))),
        ("visit_id", lambda f, *_: f.created_at.dt.strftime("%Y%m%d").astype(int) * 10**5 + f.visit_id),
        ("shop_id", lambda f, late, rng: np.where(late & (f.visit_id % 10 == 0), 900, rng.integers(1, 200, len(f)))),
    ],
    ids=["a sequence's cache", "hashes", "dated", "one new shop"],
)
def test_ids_that_only_look_odd(project, column, ids):
    found = scan(project, with_ids(column, ids), 50)
    assert not [each for incident in found for each in incident.anomalies if each.metric == "new_id_range"]


@pytest.mark.parametrize(
    "setting", ["columns: {visit_id: {private: true}}", "monitors: [{column: visit_id, model: 'off'}]"]
)
def test_the_range_of_a_private_or_unmonitored_id_is_not_watched(project, setting):
    configure(project, f"tables: {{visits: {{{setting}}}}}")
    assert not scan(project, with_ids("visit_id", lambda frame, late, _: frame.visit_id + 100_000 * late), 50)


def test_a_sparse_table_has_no_peaks(project):
    configure(project, "tables: {visits: {grain: day}}")
    found = scan(project, visits(0.4, 900)[["visit_id", "created_at", "amount"]], 900)
    assert not [each for each in told(found) if each[2].startswith("missed")]


def test_a_day_without_values_in_a_mostly_zero_column_is_chance(project):
    assert not scan(project, with_rare((2.5, 0.0), lambda day, draw: (draw < 0.02) & (day != 40)), 90)


def test_ids_are_stored_only_roughly_and_their_jump_is_still_told(project):
    rows = orders()
    for row in rows:
        row["order_id"] += 734_999_000
        row["customer_id"] += 912_345_000 * (row["created_at"] >= day(33))
    found = project.scan(save(project.folder / "shop.duckdb", rows), as_of=day(35)).incidents
    assert [each.summary.partition(" since")[0] for each in found] == ["orders: customer_id had ids from another range"]
    stored = (project.folder / ".headwater" / "state.db").read_bytes()
    assert not any(struct.pack("d", row[name]) in stored for row in rows[-40:] for name in ("order_id", "customer_id"))
