"""What the pack shows to ComfyUI: nodes, help, templates and metadata."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.host import ROOT, import_comfyui

from astad_core.server.pack import PACK_NAME

# Last, so that ComfyUI's `nodes` is not shadowed by ours.
sys.path.append(str(ROOT))
from tools.generate import generated_files
from tools.templates import TEMPLATES


@pytest.fixture(scope="module")
def schemas(server):
    return server.client.request("GET", "/object_info").json()


@pytest.fixture(scope="module")
def ours(schemas):
    return {name: schema for name, schema in schemas.items() if schema["python_module"].endswith(PACK_NAME)}


def test_generated_files_are_current(schemas):
    stale = [path.name for path, text in generated_files(schemas) if path.read_text("utf-8") != text]
    assert stale == [], "run `python -m tools`"


def test_saved_workflows_keep_their_ids_inputs_and_widget_order(ours):
    """interface.json may gain nodes, and entries at the ends of its lists. Any other change breaks users' graphs."""
    promised = json.loads(Path(__file__).with_name("interface.json").read_bytes())
    assert promised.keys() == ours.keys()
    for name, schema in ours.items():
        actual = {"outputs": schema["output_name"], **schema["input_order"]}
        assert {part: actual[part] for part in promised[name]} == promised[name]


def test_every_node_has_help_and_every_socket_a_tooltip(ours, server):
    for name, schema in ours.items():
        inputs = schema["input"]["required"] | schema["input"].get("optional", {})
        assert schema["description"]
        assert all(options.get("tooltip") for _, options in inputs.values()), name
        assert all(schema["output_tooltips"]), name
        page = server.client.request("GET", f"/extensions/{PACK_NAME}/docs/{name}.md").text
        assert len(page.partition("## Inputs")[0].split()) > 10


def test_the_template_browser_lists_every_template_with_a_thumbnail(server):
    assert sorted(server.client.request("GET", "/workflow_templates").json()[PACK_NAME]) == sorted(TEMPLATES)
    for name in TEMPLATES:
        thumbnail = server.client.request("GET", f"/api/workflow_templates/{PACK_NAME}/{name}.jpg")
        assert thumbnail.content.startswith(b"\xff\xd8")


def test_the_registry_reads_our_metadata():
    import_comfyui()
    from comfy_config.config_parser import extract_node_configuration

    configuration = extract_node_configuration(str(ROOT))
    assert configuration.tool_comfy.display_name == "ASTAD"
    assert configuration.project.supported_comfyui_version == ">=0.30.0"


def test_installing_the_requirements_changes_nothing_that_comfyui_has(tmp_path):
    from astad_core.server.install import cached_comfyui

    command = [cached_comfyui().python, "-m", "pip", "install", "--dry-run", "--quiet", "--report", tmp_path / "plan"]
    subprocess.run([*command, "-r", ROOT / "requirements.txt"], check=True)
    assert json.loads((tmp_path / "plan").read_bytes())["install"] == []
    assert "torch" not in (ROOT / "requirements.txt").read_text()
