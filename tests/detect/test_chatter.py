"""Changes that are real, but that nobody would act on."""

import numpy as np
import pandas as pd
from traffic import days_of, scan, told, visits
from warehouse import START


def shops(names_on):
    rows = [(day, f"shop {n}", name) for day in range(60) for n, name in enumerate(names_on(day))]
    frame = pd.DataFrame(rows, columns=["created_at", "shop", "chain"])
    sales = np.random.default_rng(0).normal(100, 5, len(frame))
    return frame.assign(created_at=START + pd.to_timedelta(frame.created_at, "D"), sales=sales)


def test_labels_that_change_because_entities_arrive_are_no_incident(project):
    frame = shops(lambda day: ["north", "south"] * 100 + ["east"] * 24 * (day >= 45))
    assert not [each for incident in scan(project, frame, 60) for each in incident.anomalies if each.column == "chain"]


def test_labels_that_change_while_the_entities_stay_are_one(project):
    frame = shops(lambda day: ["north", "south" if day < 45 else "east"] * 100)
    assert [each[:2] for each in told(scan(project, frame, 60))] == [(45, "chain")]


def test_a_batch_whose_hour_varies_is_reported_once(project):
    frame = visits(60, 90)
    day = days_of(frame)
    hours = np.where(day.isin([30, 47, 61, 80]), 20.5, 19.5)
    frame["created_at"] = START + pd.to_timedelta(day * 24 + hours, "h")
    assert told(scan(project, frame, 90)) == [(30, "created_at", "hour_share")]


def test_a_few_more_rows_across_a_gap_in_a_tail_are_no_change_of_shape(project):
    frame, rng = visits(600, 50)[["visit_id", "created_at"]], np.random.default_rng(1)
    is_early = rng.random(len(frame)) < np.where(days_of(frame) == 40, 0.07, 0.03)
    frame["level"] = np.where(is_early, rng.uniform(10, 60, len(frame)), rng.uniform(800, 2300, len(frame)))
    assert not scan(project, frame, 50)


def test_a_small_panel_that_lacks_an_entity_for_a_day_is_still_reported(project):
    hours = pd.date_range(START, periods=40 * 24, freq="h")
    frame = pd.DataFrame({"created_at": hours.repeat(12), "station": [f"S{n}" for n in range(12)] * len(hours)})
    frame["level"] = np.random.default_rng(0).normal(20, 2, len(frame))
    found = scan(project, frame[(days_of(frame) != 33) | (frame.station != "S4")], 40)
    assert [each[:2] for each in told(found)] == [(33, "station")]
