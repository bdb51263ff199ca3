"""Looks at some sources, and writes a headwater.yml that shows what was found."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from headwater.config.settings import FILE_NAME, Settings
from headwater.config.template import first_config
from headwater.model.errors import SourceError, UsageError
from headwater.model.names import ends_with
from headwater.plan.inference.spec import infer_spec
from headwater.workflows.discovery.targets import Target


def init(project: Path, targets: Sequence[Target], now: datetime) -> Path:
    path, defaults = project / FILE_NAME, Settings()
    if path.exists():
        raise UsageError(f"{path} already exists", "add the source to it under `sources:`")
    locations = {target.name: location for target in targets if (location := target.remembered_as(project))}
    if len(locations) < len(targets):
        raise UsageError("a frame cannot be listed in a file", "pass it to scan() each time")
    found = {}
    for target in targets:
        source = target.source
        for ref in (
            ref for ref in source.tables() if defaults.watches(str(ref), None) and ref not in source.on_request()
        ):
            try:
                with source.open(ref) as relation:
                    found[ref], _ = infer_spec(relation, relation.columns, ref.name, defaults.table(str(ref)), now, now)
            except SourceError:
                continue  # the first scan says what is wrong with it
    names = [str(ref) for ref in found]
    tables = [(ref.name if sum(ends_with(n, ref.name) for n in names) == 1 else str(ref), found[ref]) for ref in found]
    try:
        path.write_text(first_config(locations, tables), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}", "name another folder with --project") from None
    return path
