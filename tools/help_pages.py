"""The tables of inputs and outputs in each node's help page. The text above them is written by hand."""

from typing import Any

FIRST_HEADING = "## Inputs"


def help_page(written: str, schema: dict[str, Any]) -> str:
    lines = [written.partition(FIRST_HEADING)[0].rstrip(), "", FIRST_HEADING, ""]
    lines += ["| Name | Default | Meaning |", "|---|---|---|"]
    for group in ("required", "optional"):
        for name, (_, options) in schema["input"].get(group, {}).items():
            choices = [] if options.get("image_upload") else options.get("options", [])
            default = options.get("default", choices[0] if choices else "")
            shown = "optional" if group == "optional" else f"`{default}`" if default != "" else ""
            lines.append(f"| `{name}` | {shown} | {options['tooltip']} |")
    if schema["output_name"]:
        lines += ["", "## Outputs", "", "| Name | Meaning |", "|---|---|"]
        lines += [f"| `{n}` | {tip} |" for n, tip in zip(schema["output_name"], schema["output_tooltips"], strict=True)]
    return "\n".join(lines) + "\n"
