"""What every command has."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from headwater import Project

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it can say better what is wrong
OPTIONS = (
    click.Option(["--project"], type=PATH, metavar="DIR", help="The project. Default: this folder."),
    click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object."),
)


def project_at(folder: Path | None) -> "Project":
    from headwater.project.facade import Project

    return Project(folder or ".")
