import pytest
from traffic import days_of, during, scan, told, visits
from warehouse import configure, day, execute, orders, save, shared_data, utc

from headwater import UsageError


def test_a_false_alarm_does_not_recur_and_a_larger_fault_still_shows(project):
    frame = visits(600, 80)
    for first, factor in ((40, 4), (55, 4.2), (70, 100)):
        frame.loc[during(frame, first), "amount"] *= factor
    (incident,) = scan(project, frame, 45)
    assert project.mark(incident.id, "false-alarm").incident.mark == "false-alarm"
    assert [first for first, _, _ in told(scan(project, frame, 80))] == [40, 70]


def test_a_gap_that_was_a_false_alarm_does_not_recur_and_a_longer_one_still_shows(project):
    frame = visits(300, 80)
    frame = frame[~days_of(frame).isin([40, 52, 66, 67, 68])]
    project.mark(scan(project, frame, 45)[0].id, "false-alarm")
    assert told(scan(project, frame, 80)) == [(40, None, "gap"), (66, None, "gap")]


def test_expected_accepts_a_hard_change_and_another_mark_undoes_it(project):
    frame = visits(600, 70)
    frame.loc[during(frame, 40, 69, 0.3), "amount"] = None
    frame.loc[during(frame, 60), "amount"] = None
    (incident,) = scan(project, frame, 42)
    assert not project.mark(incident.id, "expected", note="now optional").incident.is_open
    assert project.mark(incident.id, "acknowledged").incident.is_open
    project.mark(incident.id, "expected")
    accepted, larger = scan(project, frame, 70)
    assert (accepted.status, accepted.note, larger.start) == ("resolved", "now optional", utc(60))


def test_an_acknowledgement_judges_nothing_again(project, monkeypatch):
    frame = visits(600, 42)
    frame.loc[during(frame, 40, 41, 0.3), "amount"] = None
    (incident,) = scan(project, frame, 42)
    monkeypatch.delattr("headwater.workflows.runner.steps.judge")
    for _ in range(2):
        marked = project.mark(incident.id, "acknowledged").incident
        assert (marked.mark, marked.anomalies) == ("acknowledged", incident.anomalies)


def test_resolved_reopens_if_bad_data_keeps_coming(project):
    frame = visits(300, 50)
    frame.loc[during(frame, 40, 49, 0.5), "amount"] = 0
    (incident,) = scan(project, frame, 42)
    project.mark(incident.id, "resolved")
    assert not scan(project, frame, 42)[0].is_open
    assert [(each.id, each.is_open) for each in scan(project, frame, 43)] == [(incident.id, True)]


def test_a_dropped_column_stops_failing_scans_once_expected(project, shop):
    project.scan(save(shop, orders()))
    result = project.scan(execute(shop, "ALTER TABLE orders DROP COLUMN amount"))
    assert result.exit_code == 1
    project.mark(result.incidents[0].id, "expected")
    assert project.scan().exit_code == 0


def test_tune_finds_the_published_optimum_and_writes_it(project, cli):
    returns = "2020-01-26 2020-04-01 2020-04-20 2020-05-16 2020-07-12 2020-08-29 2020-10-19 2021-01-05 2021-04-13"
    (project.folder / "labels.csv").write_text("\n".join(["date", *returns.split()]))
    configure(project, f"# ours\nsources:\n  sky: {shared_data('exoplanets/outages.db')}  # the survey\n")
    cli("scan")
    (best,) = cli("tune", "--labels", "labels.csv", "--write", "--json").json["best"]
    assert best["config"] == {"max_silence": "5d"}
    assert (best["precision"], best["recall"], best["f_beta"]) == pytest.approx((8 / 9,) * 3)
    assert "# the survey" in (project.folder / "headwater.yml").read_text()
    assert "best, current" in cli("tune", "--labels", "labels.csv").out


def test_tune_learns_from_marks(project):
    frame = visits(600, 90)
    for first, factor in ((40, 1.2), (55, 1.2), (70, 20)):
        frame.loc[during(frame, first), "amount"] *= factor
    configure(project, "sensitivity: high")
    for incident in scan(project, frame, 90):
        project.mark(incident.id, "acknowledged" if incident.start == utc(70) else "false-alarm")
    trials = project.tune(write=True)
    (best,), (current,) = trials.best, [trial for trial in trials if trial.current]
    assert (best.f_beta, current.recall, current.precision <= 0.5) == (1, 1, True)
    assert project.tune().best[0].current


@pytest.mark.parametrize(
    ("text", "said"), [("start\n31/31/2025\n", "label 1"), ("when\nnever\n", "no start"), ("start\n", "no labels")]
)
def test_bad_labels_are_named(project, text, said):
    project.scan({"visits": visits(5, 5)}, as_of=day(5))
    (project.folder / "labels.csv").write_text(text)
    with pytest.raises(UsageError, match=said):
        project.tune(labels=project.folder / "labels.csv")


def test_there_is_nothing_to_mark_or_tune_at_first(cli):
    assert [cli("mark", 1, "expected").code, cli("mark", 1, "great").code, cli("tune").code] == [2, 2, 2]


def test_an_outage_that_goes_on_outgrows_its_false_alarm(project):
    frame = visits(100, 40)
    project.mark(scan(project, frame, 43)[0].id, "false-alarm")
    assert [scan(project, frame, day)[0].end is None for day in (44, 50)] == [False, True]


def test_a_fault_that_gets_worse_outgrows_its_false_alarm(project):
    frame = visits(300, 45)
    frame.loc[during(frame, 40, 44, share=0.1) | during(frame, 42, 44, share=0.9), "amount"] = None
    project.mark(scan(project, frame, 42)[0].id, "false-alarm")
    assert scan(project, frame, 45)[-1].end is None


def test_an_expected_gap_takes_its_weekday_off_the_schedule(project):
    frame = visits([0 if day >= 40 and day % 7 == 5 else 100 for day in range(80)])
    project.mark(scan(project, frame, 43)[0].id, "expected")
    assert told(scan(project, frame, 80)) == [(40, None, "gap")]


@pytest.mark.parametrize(
    "tables", ['{"*": {max_silence: 9d}}', "{x*: &same {max_silence: 9d}, visits: *same}"], ids=["pattern", "anchor"]
)
def test_a_written_setting_takes_effect_and_only_for_its_table(project, tables):
    frame, labels = visits(100, 40), project.folder / "labels.csv"
    scan(project, frame[~during(frame, 30)], 40)
    labels.write_text("2025-02-05\n")
    (project.folder / "headwater.yml").write_text(f"tables: {tables}")
    project.tune(labels=labels, write=True)
    assert project.tune(labels=labels).best[0].current
    assert "9d" in (project.folder / "headwater.yml").read_text()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("start_date,column\n2025-01-20,amont", "amont"),
        ("start,pillar\n2025-01-20,fresh", "no pillar"),
        ("start\n2020-01-20", "no label falls"),
    ],
)
def test_labels_that_could_match_nothing_are_refused(project, text, said):
    scan(project, visits(20, 20), 20)
    (project.folder / "labels.csv").write_text(text)
    with pytest.raises(UsageError, match=said):
        project.tune(labels=project.folder / "labels.csv")
