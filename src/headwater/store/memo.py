"""What this process has already worked out from a store."""

from typing import Any

from sqlalchemy import Connection, Engine


def memo(store: Connection | Engine) -> dict[str, Any]:
    """Whoever reads it checks that it is still current."""
    found: dict[str, Any] = store.get_execution_options()["memo"]
    return found
