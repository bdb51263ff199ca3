"""Runs from dbt's run_results.json, and the manifest beside it."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from headwater.lineage.files import Unreadable, read_json
from headwater.model.runs import Run, failure_of

_FILE = "run_results.json"
# These write results too, though nothing was built or tested. `docs generate` calls itself "generate".
_BUILD_NOTHING = ("compile", "parse", "docs", "generate", "show", "list", "ls")
_NOT_RUN = ("skipped", "no-op", "reused")
# Their `warn` is a finding in the data. Fusion also gives it to a model that was built, with a warning in the log.
_JUDGE_DATA = ("test", "unit_test", "check", "source")
_RELATIONS = ("model", "seed", "snapshot", "source")
_HOLD_ROWS = ("table", "incremental", "seed", "snapshot")
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


def read_dbt_runs(path: Path) -> list[Run]:
    """`path` is the results, the manifest beside them, their folder, or a dbt project. Raises Unreadable."""
    if path.is_dir():
        path /= _FILE if (path / _FILE).exists() else f"target/{_FILE}"
    elif path.name == "manifest.json":
        path = path.with_name(_FILE)
    if not path.exists():  # dbt has only compiled so far
        return []
    try:
        document = read_json(path)
        if (document.get("args") or {}).get("which") in _BUILD_NOTHING:
            return []
        results, metadata = list(document["results"]), document["metadata"]
    except _MALFORMED:
        raise Unreadable("is not dbt's run results") from None
    nodes, runs = _nodes(path.with_name("manifest.json")), []
    for result in results:
        with suppress(*_MALFORMED):
            if result["status"] not in _NOT_RUN:
                runs.append(_run(result, metadata, nodes))
    return runs


def _nodes(path: Path) -> dict[str, Any]:
    """Without a manifest a run is still worth having, though its tables are unknown."""
    try:
        manifest = read_json(path)
        return {**manifest["nodes"], **(manifest.get("sources") or {})}
    except (Unreadable, *_MALFORMED):
        return {}


def _run(result: Any, metadata: Any, nodes: dict[str, Any]) -> Run:
    key, status = result["unique_id"], result["status"]
    node = nodes.get(key) or {}
    kind = node.get("resource_type") or key.partition(".")[0]
    passed, is_test = status in ("success", "pass") or (status == "warn" and kind not in _JUDGE_DATA), kind == "test"
    started, ended = _span(result, metadata)
    return Run(
        key,
        str(metadata["invocation_id"]),
        started,
        ended,
        None if passed else failure_of(str(result.get("message") or "")),
        rows=_rows(result, node) if passed else None,
        engine=f"dbt {metadata['dbt_version']}" if metadata.get("dbt_version") else None,
        inputs=_inputs(node, nodes),
        outputs=_tested(node, nodes) if is_test else _tables([key], nodes),
        warns_only=(status == "warn" and not passed)
        or (is_test and str(_config(node).get("severity")).lower() == "warn"),
    )


def _span(result: Any, metadata: Any) -> tuple[datetime, datetime]:
    steps = result.get("timing") or ()
    if moments := [_moment(step[end]) for step in steps for end in ("started_at", "completed_at") if step.get(end)]:
        return min(moments), max(moments)
    # Older versions give no timing for a node that failed.
    ended = _moment(metadata["generated_at"])
    return ended - timedelta(seconds=result.get("execution_time") or 0), ended


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _rows(result: Any, node: Any) -> int | None:
    response = result.get("adapter_response") or {}
    rows = response.get("rows_affected")
    # For CREATE TABLE AS, Snowflake answers SUCCESS and counts the one row of its status message.
    status_only = response.get("code") == "SUCCESS" and rows == 1
    counted = isinstance(rows, int) and rows >= 0 and not status_only
    return rows if counted and _config(node).get("materialized") in _HOLD_ROWS else None


def _config(node: Any) -> Any:
    return node.get("config") or {}


def _parents(node: Any) -> list[str]:
    return list((node.get("depends_on") or {}).get("nodes") or ())


def _is_relation(node: Any) -> bool:
    return node.get("resource_type") in _RELATIONS and _config(node).get("materialized") != "ephemeral"


def _tables(keys: list[str], nodes: dict[str, Any]) -> tuple[str, ...]:
    relations = (nodes[key] for key in keys if _is_relation(nodes.get(key) or {}))
    names = ((each.get("schema"), each.get("identifier") or each.get("alias") or each["name"]) for each in relations)
    return tuple(sorted({".".join(filter(None, parts)) for parts in names}))


def _inputs(node: Any, nodes: dict[str, Any]) -> tuple[str, ...]:
    """Through ephemeral models, which have no table."""
    seen, waiting = set[str](), _parents(node)
    while waiting:
        if (key := waiting.pop()) not in seen and key in nodes:
            seen.add(key)
            waiting += [] if _is_relation(nodes[key]) else _parents(nodes[key])
    return _tables(list(seen), nodes)


def _tested(test: Any, nodes: dict[str, Any]) -> tuple[str, ...]:
    """A generic test is about one table, even if it reads another. A singular test is about all that it reads."""
    if test.get("attached_node"):
        return _tables([test["attached_node"]], nodes)
    # A test of a source has no attached node, and names the source only in its `model` argument.
    model = str(((test.get("test_metadata") or {}).get("kwargs") or {}).get("model"))
    parents = [key for key in _parents(test) if key in nodes]
    named = [key for key in parents if f"source('{nodes[key].get('source_name')}', '{nodes[key]['name']}')" in model]
    return _tables(named or parents, nodes)
