"""A store that the release wrote opens whole, and scans go on from it as they would have without the upgrade.

released_project.py holds the project, and says how its fixtures are made. Only public interfaces are used.
"""

import json
import lzma
import sqlite3
from contextlib import closing

import pytest
from engines.servers import Cluster, Postgres
from notify.webhook import listening
from store.released_project import FIXTURES, Shop

SCANS = ["same rows", "next day", "full scan"]
# Sentences may be reworded, and `health` has gained values. Neither is a fact of the store.
WORDING = {"summary", "explanation", "evidence", "sql", "model", "health"}
# A scan judges and ranks again, and may do so better than the release did.
ESTIMATES = {"expected", "lower", "upper", "score"}


@pytest.fixture(
    scope="module",
    params=[pytest.param(each, marks=pytest.mark.xdist_group(f"upgrade {each}")) for each in ("sqlite", "postgresql")],
)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def released(engine):
    """What the release showed at each step."""
    return json.loads(lzma.decompress((FIXTURES / f"{engine}.json.xz").read_bytes()))


@pytest.fixture(scope="module")
def today(engine, tmp_path_factory):
    """What today's code shows at the same steps, from the release's store."""
    folder = tmp_path_factory.mktemp(engine)
    dump = lzma.decompress((FIXTURES / f"{engine}.sql.xz").read_bytes()).decode()
    with listening() as hook:
        if engine == "sqlite":
            (folder / ".headwater").mkdir()
            with closing(sqlite3.connect(folder / ".headwater" / "state.db")) as store:
                store.executescript(dump)
            return Shop(folder, hook, None).go_on()
        with Cluster().started() as port:
            (store := Postgres(port)).execute(dump)
            return Shop(folder, hook, store.url).go_on()


def differences(then, now, ignored=frozenset(), path=""):
    """A line for each value that is lost or changed. A field that has been added since is neither."""
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict) and isinstance(now, dict):
        keys = (key for key in then if key not in ignored)
        return [line for key in keys for line in differences(then[key], now.get(key, "lost"), ignored, f"{path}/{key}")]
    is_same = now == then or (isinstance(then, float) and now == pytest.approx(then))
    return [] if is_same else [f"{path} was {then}, and is {now}"]


def messages(step):
    return [(each["event"], [incident["id"] for incident in each["incidents"]]) for each in step["sent"]]


def test_the_store_held_one_of_everything(released):
    opened = released["opened"]
    incidents = opened["incidents"].values()
    assert {each["mark"] for each in incidents} == {None, "acknowledged", "resolved", "expected", "false-alarm"}
    assert {each["status"] for each in incidents} == {"open", "resolved"}
    assert any(int(id) != each["id"] for id, each in opened["incidents"].items())  # merged
    assert {"commented", "assigned"} <= {entry["kind"] for each in incidents for entry in each["timeline"]}
    assert {"schema_change", "history_change", "job_run"} <= {each["root_cause"]["kind"] for each in incidents}
    assert {each["fate"] for each in opened["alerts"]["alerts"]} == {"sent", "pending", "skipped"}
    assert opened["alerts"]["silences"] and opened["breakers"]["overrides"] and opened["lineage"]["edges"]


def measured(step):
    """Without the series that compare an hour with what is usual, which is now the last 28 days and not 28 hours."""
    compared = ("shape_change", "mix_change", "format_change", "vanished_value_rate")
    series = step["metrics"].items()
    return {name: its for name, its in series if not ("clicks" in name and json.loads(name)[2] in compared)}


@pytest.mark.parametrize("step", ["opened", "next day"])
def test_series_are_whole_and_go_on(released, today, step):
    assert not differences(measured(released[step]), measured(today[step]))


@pytest.mark.parametrize(
    "record", ["incidents", "tables", "alerts", "breakers", "jobs", "rules", "lineage", "scans", "commits"]
)
def test_it_opens_whole(released, today, record):
    assert not differences(released["opened"][record], today["opened"][record], WORDING)


@pytest.mark.parametrize("scan", SCANS)
def test_a_scan_raises_and_reopens_nothing(released, today, scan):
    before, after = released["opened"]["incidents"], today[scan]["incidents"]
    assert [each["summary"] for id, each in after.items() if id not in before] == []
    assert [id for id in before if (before[id]["status"], after[id]["status"]) == ("resolved", "open")] == []


@pytest.mark.parametrize("scan", SCANS)
def test_incidents_go_on_as_they_would_have(released, today, scan):
    assert not differences(released[scan]["incidents"], today[scan]["incidents"], WORDING | ESTIMATES)


def test_the_unsent_alert_is_sent_once_and_nothing_new(released, today):
    """Incident 11 is the one that the webhook refused. The healthy day ends 9, which it was told of, and 12, which
    a silence kept from it."""
    sent = {step: messages(today[step]) for step in ("opened", *SCANS)}
    assert sent == {"opened": [], "same rows": [("opened", [11])], "next day": [("ended", [9])], "full scan": []}
    assert today["same rows"]["sent"][0]["key"] == released["same rows"]["sent"][0]["key"]


def test_blocks_marks_and_overrides_still_decide_gates(released, today):
    assert today["next day"]["gates"] == released["next day"]["gates"] == ["open", "closed", "warning", "closed"]
