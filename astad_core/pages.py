"""Writing a report's page."""

from pathlib import Path
from typing import Any

from .files import atomic_path


def write_page(path: Path, template: Path, /, **values: Any) -> None:
    """Users' text stays text, and a name that the template misspells is an error."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = environment.from_string(template.read_text("utf-8")).render(**values)
    with atomic_path(path) as scratch:
        scratch.write_text(page, "utf-8", errors="replace")
