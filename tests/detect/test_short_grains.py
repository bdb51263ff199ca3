"""Tables that are watched by the hour or by the minute."""

import numpy as np
import pandas as pd
from traffic import scan
from warehouse import START, configure, utc


def traffic(rates, seconds):
    rng = np.random.default_rng(0)
    number = np.repeat(np.arange(len(rates)), rng.poisson(rates))
    at = START + pd.to_timedelta(np.sort((number + rng.random(len(number))) * seconds), "s")
    return pd.DataFrame({"visit_id": range(len(at)), "created_at": at, "amount": rng.lognormal(3, 0.4, len(at))})


def test_a_week_of_office_hours_is_learned_from_its_first(project):
    """The weekend says nothing of the second Monday, nor the weekdays of a Saturday, but the week before does."""
    configure(project, "tables: {visits: {grain: hour}}")
    hour = np.arange(24 * 30)
    rates = np.where((hour % 24 >= 9) & (hour % 24 < 17) & (hour // 24 % 7 < 5), 300, 30)
    rates[24 * 22 + 9 : 24 * 22 + 17] = 30  # a Tuesday that is like a Sunday
    (incident,) = (each for each in scan(project, traffic(rates, 3600), 30) if 9 <= each.start.hour <= 17)
    assert (incident.start, incident.anomalies[0].metric) == (utc(22 + 9 / 24), "row_count")


def test_what_is_usual_for_an_hour_is_of_the_last_weeks(project):
    """So a value that went a day and a half ago is still missed, as it would be in a daily table."""
    configure(project, "tables: {visits: {grain: hour}}")
    frame = traffic(np.full(24 * 14, 80), 3600)
    frame["channel"] = np.where(
        (frame.visit_id % 4 == 0) & (frame.created_at < utc(12.5).replace(tzinfo=None)), "app", "web"
    )
    scan(project, frame, 14)
    (series,) = project.metrics("visits", "channel", "mix_change")
    assert series.points[-1].value > 0.15


def test_a_grain_of_a_minute(project):
    configure(project, "tables: {visits: {grain: minute}}")
    frame = traffic(np.full(1440 * 2 + 140, 20), 60)
    frame.loc[(frame.created_at - START).dt.total_seconds().between(60 * 3010, 60 * 3015, "left"), "amount"] *= 4
    (incident,) = scan(project, frame, 2 + 140 / 1440)
    assert "from 02:10 to 02:14 on 8 January" in incident.summary
    assert project.tables("visits")[0].grain == "minute"
