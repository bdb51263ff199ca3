"""The segment that holds the break of a relationship or a rule."""

from collections.abc import Sequence

from headwater.diagnose.probes.queries import Fraction, ProbeQueries, share_where, splits_of
from headwater.diagnose.probes.segments import Change
from headwater.measure.lookups import Lookup
from headwater.measure.rows import Rows
from headwater.measure.rules import failing_test
from headwater.model.history import History
from headwater.model.rules import Rule
from headwater.model.spec import Field, Role, Segment

_HEALTHY_BUCKETS = 14
_MOST_BUCKETS = 30


def of_failing_rows(
    rows: Rows, history: History, buckets: Sequence[int], fields: Sequence[Field], test: str, lookups: Sequence[Lookup]
) -> Segment:
    """`test` holds of the rows that break it, which lie in these buckets. Its own fields would explain nothing."""
    queries = ProbeQueries(rows, buckets[:_MOST_BUCKETS], [], rows.spec.timeline.wall(history.last_scan), lookups)
    splits = splits_of(rows, [each for each in _labels(rows) if each not in fields], lookups)
    if not splits:
        return ()
    failing = share_where(test)
    return queries.segment(failing, Change(usual_share=0), splits, queries.cells([failing], splits)[failing]).segment


def of_broken_rule(rows: Rows, history: History, buckets: Sequence[int], rule: Rule, read: Sequence[str]) -> Segment:
    """`read` names the rule's own fields."""
    if not (test := failing_test(rows, history, rule)):
        return ()
    fields = [field for field in rows.spec.fields if field.name in read]
    return of_failing_rows(Rows(rows.relation, rows.spec, {rule.key: test}), history, buckets, fields, test, ())


def of_lost_rows(rows: Rows, history: History, first: int, lost: int, lookups: Sequence[Lookup]) -> Segment:
    """For so many rows that are missing from the buckets since the `first`."""
    live = sorted(history.buckets.live)
    bad, healthy = [each for each in live if each >= first], [each for each in live if each < first][-_HEALTHY_BUCKETS:]
    if not (bad and healthy):
        return ()
    queries = ProbeQueries(rows, bad[:_MOST_BUCKETS], healthy, rows.spec.timeline.wall(history.last_scan), lookups)
    splits = splits_of(rows, _labels(rows), lookups)
    had, has = (sum(history.buckets[index].rows for index in each) for each in (healthy, bad[:_MOST_BUCKETS]))
    change = Change(-1, is_total=True, scale=(has + lost) / had)
    return queries.segment(Fraction(), change, splits, queries.cells([], splits)[Fraction()]).segment


def _labels(rows: Rows) -> list[Field]:
    return [field for field in rows.spec.fields if field.role in (Role.CATEGORY, Role.FLAG) and not field.private]
