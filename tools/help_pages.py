"""The lists of inputs and outputs in each node's help page. The text above them is written by hand.

They are lists because a table is wider than ComfyUI's help panel.
"""

from typing import Any

FIRST_HEADING = "## Inputs"


def help_page(written: str, schema: dict[str, Any]) -> str:
    lines = [written.partition(FIRST_HEADING)[0].rstrip(), "", FIRST_HEADING, ""]
    for group in ("required", "optional"):
        for name, (_, options) in schema["input"].get(group, {}).items():
            choices = [] if options.get("image_upload") else options.get("options", [])
            default = options.get("default", choices[0] if choices else "")
            shown = f" (default `{default}`)" if default != "" else " (optional)" if group == "optional" else ""
            lines.append(f"- **{name}**{shown}: {options['tooltip']}")
    if schema["output_name"]:
        lines += ["", "## Outputs", ""]
        lines += [f"- **{n}**: {tip}" for n, tip in zip(schema["output_name"], schema["output_tooltips"], strict=True)]
    return "\n".join(lines) + "\n"
