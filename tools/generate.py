"""Every generated text file, from a real ComfyUI's description of the nodes."""

import json
from collections.abc import Iterator
from pathlib import Path

from .help_pages import help_page
from .templates import TEMPLATES
from .workflow import Schemas

ROOT = Path(__file__).parents[1]


def generated_files(schemas: Schemas) -> Iterator[tuple[Path, str]]:
    for name, template in TEMPLATES.items():
        flow = template(schemas)
        yield ROOT / "workflows" / f"{name}.json", json.dumps(flow.page_format(), indent=1) + "\n"
        yield ROOT / "workflows" / "api" / f"{name}.json", json.dumps(flow.api_format(), indent=1) + "\n"
    for node_id, schema in schemas.items():
        if node_id.startswith("ASTAD"):
            page = ROOT / "js" / "docs" / f"{node_id}.md"
            yield page, help_page(page.read_text("utf-8") if page.exists() else f"# {schema['display_name']}", schema)
