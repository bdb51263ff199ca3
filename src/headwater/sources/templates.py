"""Expands the portable functions in a template of SQL. It only matches brackets: sqlglot parses all that needs it.

sqlglot's parser or tokenizer could find the calls, but either loads the whole package. That takes 60 ms, and 80 ms
with DuckDB's dialect, of the 700 ms of CPU that a day's scan of a small DuckDB table takes without ever loading it.
"""

import re
from collections.abc import Callable, Container

_TOKEN = re.compile(r"'(?:[^']|'')*'|\w*\(|\w+|\s+|.")
_PLACEHOLDER = re.compile(r"__(\d+)__")


def expand_functions(
    template: str, portable: Container[str], call: Callable[..., str], translated: Callable[[str], str]
) -> str:
    """`call` writes a portable function of its arguments, and `translated` writes the plain SQL around those."""
    written: list[str] = []
    unclosed = [("", [""])]  # each bracket's function, and its arguments so far

    def finished(sql: str) -> str:
        return _PLACEHOLDER.sub(lambda place: written[int(place[1])], translated(sql.strip()))

    for token in _TOKEN.findall(template):
        if token.endswith("("):
            unclosed.append((token[:-1], [""]))
        elif token == ",":
            unclosed[-1][1].append("")
        elif token == ")":
            name, arguments = unclosed.pop()
            if name in portable:
                written.append(call(name, *map(finished, arguments)))
            unclosed[-1][1][-1] += f"__{len(written) - 1}__" if name in portable else f"{name}({','.join(arguments)})"
        else:
            unclosed[-1][1][-1] += " " if token.isspace() else token
    return finished(",".join(unclosed[0][1]))
