"""Finds the tables that `profile` is asked about, and writes its suggestions."""

from headwater.config.settings import FILE_NAME
from headwater.model.errors import UsageError
from headwater.results.profiles import Profile
from headwater.store import histories, sources
from headwater.workflows.locating import subjects
from headwater.workflows.locating.targets import closing, known_targets
from headwater.workflows.profile import Search, profile
from headwater.workflows.workspace import Workspace


def profile_subject(workspace: Workspace, subject: object, table: str | None, search: Search, write: bool) -> Profile:
    settings = workspace.settings()
    with workspace.store().reading() as connection:
        known = known_targets(workspace.folder, settings, sources.every(connection))
        stored = {name: each.history for name, each in histories.every(connection).items() if each.watched}
    specs = {name: history.spec for name, history in stored.items() if history.spec}
    targets = dict(known)
    with closing(targets.values()):
        target, refs = subjects.located(subject, known, workspace.folder, stored.keys(), table)
        targets[target.name], spared = target, target.source.on_request()
        if len(refs) > 1:
            refs = [ref for ref in refs if settings.watches(str(ref), target.settings) and ref not in spared]
        if not refs:
            raise UsageError(f"{target.address or target.name} has no tables", "check that it is the right source")
        if write and target.name not in known:
            raise UsageError(f"{target.name} is not a source of this project", "scan it first")
        result = profile(refs, targets, settings, specs, search, workspace.now())
        names = subjects.names_in(targets.values()) | stored.keys() if write else set()
    if write:
        from headwater.config.rewrite import add_for_table

        for name, additions in result.additions.items():
            add_for_table(workspace.folder / FILE_NAME, name, additions, names - {name})
    return result
