"""A month of hourly loads, with late rows, refunds and deliveries, under each way of building and scanning a model.

That is thousands of comparisons, so the figures are worked out here and not by an engine.
"""

from dataclasses import replace

import numpy as np
import pytest
from warehouse import utc

from headwater.model.reconciliations import Figure, Reconciliation
from headwater.model.timeline import Grain, Timeline
from headwater.relationships.models.changes import Changes
from headwater.relationships.models.comparison import Comparison, period_of
from headwater.relationships.models.update import updated

FIRST, DAYS, BUILT_AT, FAULT = 14, 44, 0.085, 36
SCANS = {
    "after each build": [day + 0.1 for day in range(FIRST, DAYS)],
    "moved to the afternoon": [day + (0.1 if day < 22 else 0.6) for day in range(FIRST, DAYS)],
    "at any time": [FIRST + 0.1, *sorted(np.random.default_rng(0).uniform(FIRST + 0.1, DAYS, 45))],
    "every six hours": list(np.arange(FIRST + 0.1, DAYS, 0.25)),
    "weekly": [day + 0.4 for day in range(FIRST, DAYS, 7)],
}
DATED = ("rows", "daily totals")


def select_of(shape, per_day):
    """What the model's SQL gives at a time: the figures by day, and the newest time."""
    draw, count = np.random.default_rng(1), per_day * DAYS
    sent, fee = np.sort(draw.random(count) * DAYS), draw.lognormal(3, 0.8, count)
    loaded = sent + draw.exponential(0.8, count) * (draw.random(count) < 0.08)
    refunded = np.where(draw.random(count) < 0.03, sent + draw.gamma(2, 5, count), np.inf)
    delivered = sent + draw.gamma(3, 1.5, count)

    def select(at):
        at = np.floor(at * 24) / 24
        rows = (loaded < at) & ((delivered > at) | (shape != "a queue"))
        days = sent[rows].astype(int) * (shape in DATED)
        columns = [np.ones(count), fee * (refunded > at), *[delivered > at] * (shape == "daily totals")]
        totals = zip(*(np.bincount(days, each[rows]).tolist() for each in columns), strict=True)
        figures = {day: (1.0, *its[1:]) if shape == "daily totals" else its for day, its in enumerate(totals) if its[0]}
        return figures, sent[rows].max() if shape == "rows" else days.max()

    return select


def incidents(shape, scans, per_day=300, rewrites=DAYS, weekdays=7, takes=0.0, factor=1.0, stops=DAYS):
    """The day, the standing and the certainty of each period that a scan finds broken.

    Each build writes the newest `rewrites` days, `takes` so long, and from FAULT on, its sums are off by a factor.
    """
    select, timeline, stored, built = select_of(shape, per_day), Timeline() if shape in DATED else None, {}, 0
    nothing, found = (0.0,) * (3 if shape == "daily totals" else 2), []
    state = Reconciliation(is_incremental=rewrites < DAYS, figures=(Figure(),) * len(nothing))
    day_zero = timeline.index(utc(0)) if timeline else 0
    for at in SCANS[scans]:
        days = range(built + 1, min(int(at - BUILT_AT - takes), stops) + 1)
        for built in (day for day in days if day % 7 < weekdays):
            figures, newest = select(built + BUILT_AT)
            wrong = [day for day in figures if built > FAULT and (day >= FAULT or not timeline)]
            figures |= {day: (figures[day][0], figures[day][1] * factor, *figures[day][2:]) for day in wrong}
            stored = figures | {day: its for day, its in stored.items() if day < built - rewrites}
        given, available = select(at)
        pairs = ((day, stored.get(day, nothing), given.get(day, nothing)) for day in sorted({*stored, *given}))
        periods = [period_of(day_zero + day, a, b, list(map(max, a, b))) for day, a, b in pairs]
        changes = Changes(state, Comparison(periods, None, newest < available, shape == "rows"), utc(at), timeline)
        state = replace(updated(changes, lambda _: False), compared_at=utc(at))
        found += [(int(at), each.standing, each.is_certain) for each in state.broken]
    return found


@pytest.mark.parametrize("scans", SCANS)
@pytest.mark.parametrize("shape", [*DATED, "totals", "a queue"])
def test_a_healthy_model_raises_nothing(shape, scans):
    """But for a warning at the first weekend without a build."""
    assert not incidents(shape, scans, per_day=15)
    assert not incidents(shape, scans, weekdays=1)
    assert not incidents(shape, scans, takes=0.3)
    assert all(day <= FIRST + 7 and not is_certain for day, _, is_certain in incidents(shape, scans, weekdays=5))
    assert shape not in DATED or not incidents(shape, scans, rewrites=3)


@pytest.mark.parametrize("scans", [each for each in SCANS if each != "weekly"])
@pytest.mark.parametrize("shape", [*DATED, "totals"])
def test_sums_that_are_too_high_are_found_within_days(shape, scans):
    found = incidents(shape, scans, factor=1.1)
    assert found[0][0] in range(FAULT + 1, FAULT + (4 if shape in DATED else 6))
    assert any(is_certain for *_, is_certain in found) or (shape, scans) == ("totals", "at any time")


@pytest.mark.parametrize("shape", [*DATED, "totals"])
def test_a_model_that_is_no_longer_built_is_stale_at_the_second_night(shape):
    assert incidents(shape, "after each build", stops=FAULT)[0] == (FAULT + 2, "stale", True)


def test_a_pause_in_which_the_inputs_did_not_change_is_no_reason_to_wait():
    state, found = Reconciliation(is_whole=True, figures=(Figure(),)), []
    for day in range(21):
        loaded, built = (sum(100.0 for each in range(last + 1) if each % 7 < 5) for last in (day, min(day, 14)))
        changes = Changes(state, Comparison([period_of(0, (built,), (loaded,), [loaded])]), utc(day), None)
        state = replace(updated(changes, lambda _: False), compared_at=utc(day))
        found += [(day, each.is_certain) for each in state.broken]
    assert found == [(16, False), (17, False), (18, False), (19, True), (20, True)]


def test_a_figure_that_stands_still_through_two_builds_is_wrong():
    """The month's newer rows are left out, while the status of its older ones is kept up."""
    state, month, found = Reconciliation(figures=(Figure(),) * 2), Timeline(Grain.MONTH), []
    for day, (stored, given) in enumerate([(100.0, 100.0), (110.0, 110.0), (110.0, 118.0), (110.0, 130.0)]):
        periods = [period_of(month.index(utc(day)), (stored, float(day)), (given, float(day)), [given, day])]
        changes = Changes(state, Comparison(periods), utc(day), month)
        state = replace(updated(changes, lambda _: False), compared_at=utc(day))
        found.append(state.periods[0].standing)
    assert found == ["agrees", "agrees", "pending", "wrong"]


def test_what_rounding_leaves_of_a_balance_is_no_difference():
    assert period_of(0, (3.0, 2e-12), (3.0, -4e-12), [3, 4e-12]).is_close(1)
