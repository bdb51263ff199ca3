"""How a table tells which of its buckets may have changed: by dated files, by a lake's files, or only as a whole."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256

from headwater.measure.extents import BucketTokens
from headwater.model.history import Bucket
from headwater.model.spec import TableSpec
from headwater.sources.base import Relation


@dataclass(frozen=True)
class ChangeSignals:
    """Each kind is worked out when it is first asked for, which for a lake table that is unchanged is never."""

    relation: Relation
    spec: TableSpec
    clock: datetime

    @cached_property
    def dated(self) -> dict[int, str] | None:
        """By bucket, where the table is bucketed by the dates of its files."""
        parts, timeline = self.relation.dated_files, self.spec.timeline
        if not parts or parts.column != self.spec.time_column:
            return None
        tokens: defaultdict[int, str] = defaultdict(str)
        for part in parts.files:
            if timeline.localised(part.time) < self.clock:
                tokens[timeline.index_of_naive(part.time)] += part.change_signal
        return {index: sha256(token.encode()).hexdigest()[:16] for index, token in tokens.items()}

    @cached_property
    def of_lake(self) -> BucketTokens | None:
        return BucketTokens.of(self.relation, self.spec)

    def __getitem__(self, index: int) -> str | None:
        if self.dated is not None:
            return self.dated.get(index, self.relation.change_signal)
        return self.of_lake[index] if self.of_lake else self.relation.change_signal

    def changed(self, counts: Mapping[int, int], stored: Mapping[int, Bucket]) -> set[int] | None:
        """The buckets that are not as they were measured. None where one token stands for the whole table."""
        if self.dated is None and not self.of_lake:
            return None
        same = {i for i, bucket in stored.items() if bucket.rows == counts.get(i) and bucket.token == self[i]}
        return counts.keys() - same
