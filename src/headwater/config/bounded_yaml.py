"""Reads YAML within limits on what it amounts to once its aliases are followed, each of which can double it.

This is PyYAML's Python parser. libyaml is 11 times as fast, but refuses some of what this reads, such as `{a:, b: 1}`.
"""

from typing import Any

import yaml


class Refused(Exception):
    def __init__(self, line: int, problem: str, hint: str) -> None:
        super().__init__(problem)
        self.line, self.problem, self.hint = line, problem, hint


class BoundedLoader(yaml.SafeLoader):
    def __init__(self, text: str | bytes, max_values: int, max_characters: int) -> None:
        super().__init__(text)
        self._limits = {"values": max_values, "characters": max_characters}
        self._values = self._characters = 0
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}  # of the finished nodes that have an anchor

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        line = event.start_mark.line + 1
        self._values += index is not None  # a key is no value
        values, characters = self._values, self._characters
        node = super().compose_node(parent, index)
        assert node
        if isinstance(event, yaml.AliasEvent):
            if node not in self._sizes:
                raise Refused(line, f"the alias *{event.anchor} is inside its own anchor", "move it out")
            self._values += self._sizes[node][0]
            self._characters += self._sizes[node][1]
        elif isinstance(node, yaml.ScalarNode):
            node.value = _whole(node.value, line)
            self._characters += len(node.value)
        if event.anchor:
            self._sizes[node] = self._values - values, self._characters - characters
        for (unit, limit), size in zip(self._limits.items(), (self._values, self._characters), strict=True):
            if size > limit:
                raise Refused(line, f"more than {limit:,} {unit}", "an alias counts as all that it stands for")
        return node


def _whole(text: str, line: int) -> str:
    """JSON's writers spell an emoji as two \\u escapes, which PyYAML leaves apart."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Refused(line, "a \\u escape is half a character", "type the character itself") from None
