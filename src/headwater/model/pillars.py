"""The sides of a table's health."""

from enum import StrEnum


class Pillar(StrEnum):
    FRESHNESS = "freshness"
    VOLUME = "volume"
    DISTRIBUTION = "distribution"
    SCHEMA = "schema"
    JOB = "job"
