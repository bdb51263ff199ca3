"""Tells a model that is wrong from one whose inputs have changed since it was built.

Nothing says when a model was built, only that its figures are not those of the scan before. So a difference is the
model's fault only where the change in what its SQL gives cannot explain it.
"""

from collections.abc import Callable
from dataclasses import replace

from headwater.model.reconciliations import Period, Standing
from headwater.relationships.models import builds
from headwater.relationships.models.changes import Changes
from headwater.relationships.models.comparison import FEW_ROWS

_MARGIN = 2  # times the net change in what the SQL gives, since changes after a build may undo those before it
_MANY_ROWS, _LARGE_SHARE = 10, 0.05  # of a period: more than stragglers or ties would account for
_PUNCTUAL, _ALWAYS_PUNCTUAL = 2, 5  # builds in a row that agreed at once: enough to warn at once, and to block


def judged(period: Period, changes: Changes, has_cause_upstream: Callable[[int], bool]) -> Period:
    """For one that differs. What was broken or explained stays so until a build has changed it much."""
    was, is_rewritten, verdict = changes.was(period), changes.is_rewritten(period), _verdict(period, changes)
    sizes = [(period.difference(place), was.difference(place)) for place in period.differing]
    is_mending = is_rewritten and (was.standing is Standing.STALE or all(_MARGIN * now < then for now, then in sizes))
    has_grown = is_rewritten and any(now > _MARGIN * then for now, then in sizes)
    if was.is_broken and not is_mending:
        return replace(period, standing=was.standing, is_certain=was.is_certain or verdict.is_certain)
    if _is_inherited(period, changes) or (was.standing is Standing.EXPLAINED and not has_grown):
        return replace(period, standing=Standing.EXPLAINED)
    if _is_kept(period, changes):
        return replace(period, standing=Standing.OUTDATED)
    if verdict.is_broken and has_cause_upstream(period.bucket):
        return replace(period, standing=Standing.EXPLAINED)
    return verdict


def _verdict(period: Period, changes: Changes) -> Period:
    its, at = changes.before, changes.at
    is_always_punctual, is_many = its.builds.punctual >= _ALWAYS_PUNCTUAL, _is_many_rows_out(period)
    if not changes.is_rebuilt:
        if builds.is_late(its.builds, period.since or at, at):
            return replace(period, standing=Standing.STALE, is_certain=builds.has_stopped(its.builds, at))
        return replace(period, standing=Standing.PENDING)
    if _has_changed_by_itself(period, changes):
        is_certain = True
    elif _has_outlasted_a_build(period, changes):
        is_certain = changes.was(period).is_broken or not changes.have_inputs_moved(period)  # or they may cancel out
        is_large = any(period.difference(e) >= _LARGE_SHARE * abs(period.expected[e]) for e in period.differing)
        is_certain &= not its.is_incremental or is_many or (is_always_punctual and is_large)
    elif _has_read_the_last_load(period, changes):
        is_certain = is_always_punctual and changes.found.has_clock and is_many
    else:
        return replace(period, standing=Standing.PENDING)
    is_certain &= not its.may_vary or is_many
    return replace(period, standing=Standing.WRONG, is_certain=is_certain)


def _has_changed_by_itself(period: Period, changes: Changes) -> bool:
    """While its SQL gives what it gave at the last scan. A long build may have read its inputs before that scan."""
    may_lag = changes.found.is_behind or (not changes.found.has_clock and changes.is_catching_up(period))
    if not changes.is_at_rest(period) or (changes.was(period).differing and may_lag):
        return False
    gaps = map(period.difference, _beyond_the_usual(period, changes))
    return changes.is_rewritten(period) and any(map(_is_no_accident, gaps))


def _has_outlasted_a_build(period: Period, changes: Changes) -> bool:
    """It differed alike after the build before, and by more than its inputs have moved since, or it has stood still."""
    was = changes.was(period)
    if changes.timeline and changes.found.is_behind:  # it may take only the periods that are well over
        is_its_newest = not any(each.stored[0] for each in changes.periods if each.bucket > period.bucket)
        since_its_end = changes.at - changes.timeline.start(period.bucket + 1)
        if is_its_newest and since_its_end < builds.longest_pause(changes.before.builds):
            return False
    for place in _beyond_the_usual(period, changes):
        now, then = period.stored[place] - period.expected[place], was.stored[place] - was.at_build[place]
        is_alike = _MARGIN * then / now >= 1 and abs(now) > _MARGIN * changes.movement_nearby(period, place)
        is_frozen = (
            period.stored[place] == was.stored[place]
            and then / now > 0
            and place in was.differing
            and _is_no_accident(then)
        )
        if is_alike or (is_frozen and not changes.before.is_incremental):
            return True
    return False


def _has_read_the_last_load(period: Period, changes: Changes) -> bool:
    """Its scans have come before the next load, and nothing here looks like a load that came since the build."""
    if changes.before.builds.punctual < _PUNCTUAL or not _beyond_the_usual(period, changes):
        return False
    newest = changes.periods[-1]
    is_filling = not changes.found.has_clock and not changes.age(newest.bucket) and changes.is_catching_up(newest)
    has_late_changes = changes.was_over(period) and changes.is_catching_up(period)
    return not (changes.found.is_behind or is_filling or has_late_changes)


def _is_inherited(period: Period, changes: Changes) -> bool:
    """In figures that are held only from now on, because a newer period than this one agrees."""
    are_new = all(changes.before.figures[place].youngest is None for place in period.differing)
    newer = (each for each in changes.periods if each.bucket > period.bucket)
    return are_new and any(each.is_close(place) for each in newer for place in period.differing)


def _is_kept(period: Period, changes: Changes) -> bool:
    """An incremental model need not go back for what has changed in a period, unless that is many more rows."""
    was, is_many = changes.was(period), _is_many_rows_out(period)
    lacks_rows = period.stored[0] < period.expected[0] and (is_many or not period.stored[0])
    if not changes.before.is_incremental or not changes.was_over(period) or lacks_rows:
        return False
    # A difference from before the period was over is not known to have come from its inputs.
    is_known = was.standing is not Standing.PENDING or (not is_many and _keeps_old_values(changes))
    growth = ((place, period.difference(place) - is_known * was.difference(place)) for place in period.differing)
    return all(amount <= _MARGIN * changes.movement(period, place) for place, amount in growth)


def _keeps_old_values(changes: Changes) -> bool:
    """Seen in its history, or in a period that this build has not brought up to date."""
    outdated = (each for each in changes.periods if changes.was(each).standing is Standing.OUTDATED)
    has_kept = changes.is_rebuilt and not all(map(changes.is_rewritten, outdated))
    return has_kept or any(each.oldest is not None for each in changes.before.figures)


def _beyond_the_usual(period: Period, changes: Changes) -> list[int]:
    return [e for e in period.differing if period.difference(e) > _MARGIN * changes.usual_movement(period, e)]


def _is_no_accident(gap: float) -> bool:
    """One row more and one fewer would leave a count as it was."""
    return abs(gap) >= FEW_ROWS or not gap.is_integer()


def _is_many_rows_out(period: Period) -> bool:
    return 0 in period.differing and period.difference(0) >= max(_MANY_ROWS, _LARGE_SHARE * period.expected[0])
