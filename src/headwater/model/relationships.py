"""A relationship between columns that mostly holds: an entry under `laws`. How well it holds is a series."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Relationship:
    column: str
    references: str | None = None  # table.column
    follows_from: tuple[str, ...] = ()
    correlates_with: str | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.references, self.follows_from, self.correlates_with))) != 1:
            raise ValueError("a law takes exactly one of references, follows_from and correlates_with")
        if self.references and "." not in self.references.strip("."):
            raise ValueError("write references as table.column")

    @property
    def detail(self) -> str:
        return self.references or self.correlates_with or " and ".join(self.follows_from)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, *self.follows_from, *filter(None, [self.correlates_with])
