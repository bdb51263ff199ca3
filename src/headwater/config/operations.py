"""The settings of the server, of alerts and of objectives."""

import re
from dataclasses import dataclass
from datetime import time, timedelta
from typing import Literal
from urllib.parse import urlsplit

from headwater.model.incidents import Severity

_SHORTEST_INTERVAL = timedelta(seconds=1)


@dataclass(frozen=True)
class ServeSettings:
    port: int = 8642
    url: str | None = None  # where people reach it
    every: timedelta = timedelta(hours=1)

    def __post_init__(self) -> None:
        if self.url and (urlsplit(self.url).scheme not in ("http", "https") or urlsplit(self.url).path.strip("/")):
            raise ValueError("write url as https://host or https://host:port, with no path")
        if not 0 <= self.port < 2**16:
            raise ValueError("a port is a number below 65536")
        if self.every < _SHORTEST_INTERVAL:
            raise ValueError("every must be a second or more")

    @property
    def address(self) -> str:
        return (self.url or f"http://127.0.0.1:{self.port}").rstrip("/")


@dataclass(frozen=True)
class Channel:
    url: str | None = None  # any that apprise knows
    webhook: str | None = None
    secret: str | None = None
    severity: Severity = Severity.SOFT  # the least that it is told of
    tables: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    values: bool = False

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.webhook):
            raise ValueError("a channel takes either a url or a webhook")
        if bool(self.webhook) != bool(self.secret):
            raise ValueError("a webhook needs a secret to sign with" if self.webhook else "only a webhook has a secret")


@dataclass(frozen=True)
class Objective:
    target: str
    tables: tuple[str, ...] = ("*",)
    fresh_by: time | None = None
    days: Literal["all", "weekdays"] = "all"
    without: Literal["hard", "any"] | None = None

    def __post_init__(self) -> None:
        if (self.fresh_by is None) == (self.without is None):
            raise ValueError("an objective takes either fresh_by or without")
        if self.without and self.days != "all":
            raise ValueError("days goes with fresh_by")
        if not re.fullmatch(r"\d+(\.\d+)? ?%", self.target) or not 0 < self.share <= 1:
            raise ValueError("write target as a percentage, such as 99.5%")

    @property
    def share(self) -> float:
        return float(self.target.removesuffix("%")) / 100

    def __str__(self) -> str:
        if self.fresh_by is not None:
            return f"fresh by {self.fresh_by:%H:%M} on {self.target} of {self.days.replace('all', 'days')}"
        return f"no {'hard ' * (self.without == 'hard')}incident {self.target} of the time"
