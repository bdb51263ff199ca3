from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from claims import between, claims, scanned
from warehouse import DAYS, anomalies, configure, day, execute, orders, save, utc


def found(incidents):
    return {(each.column, each.metric) for each in anomalies(incidents)}


@pytest.mark.parametrize(("per_day", "step"), [(60, 1), (4, 1), (60, 7)], ids=["nightly", "small", "weekly"])
def test_columns_that_take_weeks_to_mature_raise_nothing(project, per_day, step):
    for now in range(100, 100 + 3 * step, step):
        scanned(project, claims(now, per_day), now)
        assert [each.summary for each in project.incidents(all=True)] == []


@pytest.mark.parametrize(
    ("column", "value", "metric"),
    [
        ("outcome", "unknown code", "new_value_rate"),
        ("outcome", None, "null_rate"),
        ("paid_out", 90_000, "geometric_mean"),
    ],
)
def test_a_fault_in_their_newest_rows_is_found(project, column, value, metric):
    scanned(project, claims(100), 100)
    frame = claims(101)
    frame.loc[between(frame, 100, 101) & (frame.claim_id % 4 > 0), column] = value
    (incident,) = scanned(project, frame, 101)
    assert (column, metric) in found([incident]) and incident.start == utc(100)


def test_a_step_is_a_fault_until_it_is_seen_to_move_with_age(project):
    def with_reference(now, frozen_at=None):
        frame = claims(now)
        return frame.assign(audit_score=frame.amount.mask(between(frame, (frozen_at or now) - 5, now)))

    assert found(scanned(project, with_reference(100), 100)) >= {("audit_score", "null_rate")}
    assert found(scanned(project, with_reference(101, frozen_at=100), 101)) >= {("audit_score", "null_rate")}
    assert list(scanned(project, with_reference(102), 102)) == []


def test_a_ramp_that_never_fills_is_reported_after_all(project):
    def leaking(now):
        frame = claims(now)
        lost = (
            np.random.default_rng(1).random(10_000)[: len(frame)]
            < (frame.filed_at - frame.filed_at.min()).dt.days / 8 - 11.5
        )
        return frame[["claim_id", "filed_at", "line"]].assign(amount=frame.amount.mask(lost))

    assert list(scanned(project, leaking(100), 100)) == []
    assert ("amount", "null_rate") in found(scanned(project, leaking(109), 109))


def test_a_size_that_matures_far_by_degrees_raises_nothing(project):
    for now in (100, 101):
        frame = claims(now)
        age = (frame.filed_at.max() - frame.filed_at).dt.days
        chance = np.minimum(5 * 1.25**age, 100).where((age < 14) | (frame.claim_id % 3 == 0), 0)
        assert not found(scanned(project, frame[["claim_id", "filed_at"]].assign(chance=chance), now))


def test_a_total_matures_as_the_column_that_it_is_made_from_does(project, shop):
    figures = "COUNT(*) AS orders, COALESCE(SUM(settled), 0) AS settled"
    sql = f"SELECT CAST(created_at AS DATE) AS day, status, {figures} FROM orders GROUP BY 1, 2"
    (project.folder / "takings.sql").write_text(f"CREATE TABLE takings AS {sql}")
    configure(project, "lineage: {sql: [takings.sql]}")
    rows = orders()
    for row in rows:
        at = row["created_at"] + timedelta(days=3)
        row |= {"settled_at": at, "settled": row["amount"]} if at < day(DAYS) else {"settled_at": None, "settled": None}
    assert not project.scan(execute(save(shop, rows), f"CREATE TABLE takings AS {sql}")).incidents


def test_one_edited_day_does_not_make_a_trend_a_column_that_matures(project):
    def growing(now):
        frame = claims(now)[["claim_id", "filed_at", "amount"]]
        return frame.assign(amount=frame.amount * np.exp(((frame.filed_at - day(30)).dt.days).clip(lower=0) / 100))

    scanned(project, growing(100), 100)
    frame = growing(101)
    frame.loc[between(frame, 90, 91), "amount"] += 1
    frame.loc[between(frame, 100, 101), "amount"] *= 2.5
    assert utc(100) in [each.start for each in anomalies(scanned(project, frame, 101)) if each.column == "amount"]


def test_a_rare_column_that_is_seen_to_be_filled_later_has_not_fallen_empty(project):
    def with_appeals(now):
        frame = claims(now)[["claim_id", "filed_at"]]
        at_once = (frame.claim_id % 7 == 0) & (frame.filed_at < day(100))
        later = (frame.claim_id % 100 == 1) & (frame.filed_at + pd.Timedelta(days=20) < day(now))
        return frame.assign(appeal=frame.claim_id.where(at_once | later))

    scanned(project, with_appeals(100), 100)
    assert ("appeal", "column_emptied") not in found(scanned(project, with_appeals(112), 112))
