"""ASTAD Color Transfer and ASTAD Gap, in the real ComfyUI."""

import pytest
import torch
from support import graph
from support.host import pack_module, run_node


def test_the_color_node_gives_the_cores_pixels():
    photos, inputs = graph.photos("dusk", "night"), graph.scene(count=3)
    image = run_node("color.ColorTransfer", photos=photos, **inputs)["image"]
    core = pack_module("astad_core.transfer.color").color_transfer
    expected = core(inputs["frames"].movedim(-1, 1), inputs["labels"], photos)
    assert torch.equal(image.movedim(-1, 1).mul(255).byte(), expected.mul(255).add(0.5).byte())  # As Save Image rounds


def test_the_gap_node_finds_restyled_frames_closer():
    photos, inputs = graph.photos("night", "night"), graph.scene(count=2)
    restyled = run_node("color.ColorTransfer", photos=photos, **inputs)["image"]
    inputs = {"photos": photos, "labels": inputs["labels"], "originals": inputs["frames"]}
    gap, table = run_node("gap.MeasureGap", frames=restyled, **inputs).values()
    before, after = (float(line.split()[1]) for line in table.splitlines()[:2])
    assert gap == pytest.approx(after, abs=0.01)
    assert after < 0.7 * before
    with pytest.raises(ValueError, match="1 frames but 2 label maps"):
        run_node("gap.MeasureGap", frames=restyled[:1], **inputs)
