"""What `explain` adds to an incident's summary: why, which rows, what it reaches, and how it stands."""

from collections.abc import Iterator
from dataclasses import replace

from headwater.diagnose.breakdowns import is_partial, shares
from headwater.diagnose.causes import WEAK
from headwater.diagnose.restatements import taken_in
from headwater.diagnose.wording import clause, shown
from headwater.metrics import events
from headwater.metrics.catalogue import family_of, metric_of
from headwater.metrics.events import event_of
from headwater.metrics.metric import Family
from headwater.model.causes import Cause, CauseKind, Impact
from headwater.model.incidents import Anomaly, Incident, Marking, Outcome, Severity
from headwater.model.names import short_name
from headwater.model.phrases import conditions, listing, period
from headwater.model.pillars import Pillar

_CAUSES = {
    CauseKind.SCHEMA_CHANGE: "a change to the schema of {table}",
    CauseKind.SQL_CHANGE: "a change to the SQL that makes {table}",
    CauseKind.HISTORY_CHANGE: "a change to the history of {table}",
    CauseKind.JOB_RUN: "the runs of {table}",
    CauseKind.ENGINE_CHANGE: "a change of the engine that makes {table}",
    CauseKind.OUTAGE: "the load of {table} stopped",
    CauseKind.VOLUME_CHANGE: "rows lost or added in {table}",
    CauseKind.DATA_CHANGE: "the data in {table}",
    CauseKind.TRANSFORMATION: "the step that makes {table}",
}
_ENDINGS = {
    Outcome.RECOVERED: "It ended {when}, when healthy data arrived. The periods before that have not been repaired.",
    Outcome.ADOPTED: "It lasted, and has been taken as normal {since}.",
    Outcome.CLEARED: "Judged again, on the data and settings as they are now, it passes.",
    Outcome.RETIRED: "It was closed {when}, because what it concerns is no longer watched.",
    Outcome.RERUN: "It ended {when}, with a run that went well.",
    Outcome.DORMANT: "It was still going on when the table fell silent, {when}.",
    Outcome.RESOLVED: "It was marked resolved, and will open again if it goes on.",
    Outcome.EXPECTED: "It was marked as expected, so the change is taken as normal.",
    Outcome.FALSE_ALARM: "It was marked as a false alarm, so only a larger change of this kind will be reported.",
}


def finding(anomaly: Anomaly) -> str:
    """One anomaly, with the band that its first bucket left and the model behind that."""
    parts = [clause([anomaly])]
    if anomaly.left_band and not anomaly.deviation.is_restatement:
        low, high = (bound if bound is None else shown(anomaly, bound) for bound in (anomaly.lower, anomaly.upper))
        band = f"a band of {low} to {high}" if low and high else f"a limit of {low or high}"
        where = "outside" if anomaly.deviation.strength >= 1 else "twice running near the edge of"
        parts.append(f"it began at {shown(anomaly, anomaly.observed)}, {where} {band}")
    is_judged = anomaly.model and anomaly.metric != events.UNREAD  # whose clause already says why
    return f"{'; '.join(parts)}{f', judged by {anomaly.model}' if is_judged else ''}"


def paragraphs(incident: Incident) -> list[str]:
    likeliest, *others = incident.causes
    if likeliest.score == 1 and len(likeliest.evidence) == 1:
        why = f"It began in {short_name(likeliest.table)}, and nothing is known upstream of that."
    else:
        said = likeliest.kind is not CauseKind.SQL_CHANGE  # its first evidence is in the summary
        opening = "Possible cause, on weak evidence" if likeliest.score < WEAK else "Likely cause"
        why = _cause(opening, replace(likeliest, evidence=likeliest.evidence[said:]))
    implied = likeliest.table if likeliest.kind is CauseKind.SQL_CHANGE else None
    rivals = (_cause("Also possible", cause) for cause in others if cause.table != implied)
    downstream = (*reaches(incident.impact), *taken_in(incident))
    return [why, *_rows(incident), *rivals, *downstream, f"{_why_severe(incident)} {standing(incident)}"]


def standing(incident: Incident) -> str:
    acknowledged = " It has been acknowledged." * (incident.mark is Marking.ACKNOWLEDGED)
    return f"{state(incident)}{acknowledged}{f' Note: {incident.note}' if incident.note else ''}"


def headline(cause: Cause) -> str:
    return _CAUSES[cause.kind].format(table=short_name(cause.table))


def _cause(opening: str, cause: Cause) -> str:
    return f"{'. '.join((f'{opening}: {headline(cause)}', *cause.evidence))}."


def _rows(incident: Incident) -> Iterator[str]:
    """For the first column whose rows are known, and which gave the cause its segment."""
    probed, segment = [each for each in incident.anomalies if each.probe], incident.root_cause.segment
    anomaly = min(probed, key=lambda each: bool(segment and each.probe and each.probe.segment != segment), default=None)
    if not anomaly or not (probe := anomaly.probe):
        return
    is_count = family_of(anomaly) is Family.VOLUME  # its figures are the table's, not the segment's
    only = "mostly" if is_partial(probe.breakdown) else "with the difference all" if is_count else "only"
    if probe.breakdown and probe.breakdown.is_mix_shift:
        only = f"because a {'larger' if probe.breakdown.weight > probe.breakdown.usual_weight else 'smaller'} share was"
    facts = [f"{only} where {conditions(probe.segment)}"] if probe.segment else []
    if probe.mostly:
        facts.append(f"{only} where {probe.mostly[0][0]} is {' or '.join(repr(value) for _, value in probe.mostly)}")
    if probe.coincides_with:
        states = " or ".join(f"{column} is {state}" for column, state in probe.coincides_with)
        facts.append(f"in {'exactly' if probe.exactly else 'mostly'} the rows where {states}")
    elif probe.same_rows:
        facts.append(f"in the same rows as {listing(probe.same_rows)}")
    if facts or probe.searched:
        subject = ".".join(filter(None, (short_name(anomaly.table), anomaly.column)))
        change = f"went from {shown(anomaly, anomaly.expected)} to {shown(anomaly, anomaly.observed)}"
        where = ", and ".join(facts) or "table-wide: no segment stands out"
        name = anomaly.metric if family_of(anomaly) is Family.CUSTOM else f"the {anomaly.metric.replace('_', ' ')}"
        moved = f"{name} of {subject} {change}, " * anomaly.left_band
        yield f"Which rows: {moved}{where}.{f' {shares(probe.breakdown)}' if probe.breakdown else ''}"


def reaches(impact: Impact) -> Iterator[str]:
    reached = [f"the {each.kind} {each.name}" for each in impact.consumers]
    reached += (short_name(its.table) + (f" ({listing(its.columns)})" if its.columns else "") for its in impact.tables)
    parts = [f"Reaches {listing(reached, 10)}."] if reached else []
    if parts := parts + ([f"Owners: {listing(impact.owners, 8)}."] if impact.owners else []):
        yield " ".join(parts)


def _why_severe(incident: Incident) -> str:
    hard = next((each for each in incident.anomalies if each.severity is Severity.HARD), None)
    if incident.severity is Severity.SOFT or hard is None:
        return "It is soft: a warning, which does not fail a scan."
    if hard.is_rule or hard.pillar is Pillar.JOB:
        return f"It is hard, because {'a rule was broken' if hard.is_rule else 'a job went wrong'}."
    if reason := event_of(hard).hard_because:
        return f"It is hard, because {reason}."
    if hard.pillar is Pillar.SCHEMA:
        return "It is hard, because whatever reads the old schema will break."
    if hard.deviation.restated and metric_of(hard).is_level:
        return "It is hard, because the totals of periods that had settled are no longer what they were."
    if hard.left_band and metric_of(hard).is_level:
        return "It is hard, because a steady level moved about tenfold or more, or by a change of unit."
    if hard.pillar is Pillar.VOLUME:
        return "It is hard, because a large part of the table's rows was lost."
    return f"It is hard, because this never happens to {hard.column or 'the table'} when it is healthy."


def state(incident: Incident) -> str:
    lead, end = incident.anomalies[0], incident.end
    if end is None:
        return "It is still open."
    if lead.pillar is Pillar.SCHEMA and lead.outcome is Outcome.RECOVERED:
        return f"It was undone {period(end, end, lead.grain, year=True)}."
    when, since = (period(end, end, lead.grain, ongoing, year=True) for ongoing in (False, True))
    # What a mark teaches of one anomaly may clear the others.
    marked = (each.outcome for each in incident.anomalies if each.outcome and each.outcome.value == incident.mark)
    outcome = next(marked, lead.outcome) if lead.outcome is Outcome.CLEARED else lead.outcome
    return _ENDINGS[outcome or Outcome.RECOVERED].format(when=when, since=since)
