"""A project's rules: those in headwater.yml, and those imported from contracts and dbt."""

from dataclasses import replace
from pathlib import Path

from headwater.config.settings import Settings, TableSettings, expand
from headwater.model.names import ends_with
from headwater.model.rules import Imported


def imported(project: Path, settings: Settings) -> Imported:
    if not settings.rules_from:
        return Imported()
    from headwater.config.imports import read_rules

    found = [read_rules(project / Path(expand(path)).expanduser()) for path in settings.rules_from]
    return Imported(*(tuple(each for one in found for each in getattr(one, part)) for part in ("rules", "unmapped")))


def settings_of(table: str, settings: Settings, others: Imported) -> TableSettings:
    """With its imported rules, and each rule split by column."""
    chosen = settings.table(table)
    rules = (*chosen.rules, *(rule for name, rule in others.rules if ends_with(table, name)))
    return replace(chosen, rules=tuple(dict.fromkeys(single for rule in rules for single in rule.split())))
