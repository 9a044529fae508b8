"""Each flaw lowers its own score, and a plain change of light lowers none."""

import pytest
import torch
from support.streets import CLASS, frames_and_labels, near, photos

from astad_core.labels.classes import CITYSCAPES, UNLABELLED
from astad_core.scores.flaws import fringes
from astad_core.scores.frame import MEANINGS, frame_scores, overall
from astad_core.transfer.color import ColorRestyler
from astad_core.transfer.fidelity import Crossings

FRAMES, LABELS = frames_and_labels(1)
IDS = LABELS.ids[0]
SKY, CAR = CLASS["sky"] == IDS, CLASS["car"] == IDS
FRAME = torch.where(SKY, 0.7, torch.where(CAR, 0.4, FRAMES[0]))
EDGES = torch.stack([near(class_id == IDS, 1) for class_id in IDS.unique()]).sum(0) > 1


def painted(mask, *color):
    return torch.where(mask, torch.tensor(color).view(3, 1, 1), FRAME)


FLAWED = {
    "a turquoise car": ("greys", painted(CAR, 0.1, 0.55, 0.55)),
    "a mint sky": ("greys", painted(SKY, 0.5, 0.9, 0.6)),
    "a green frame": ("greys", FRAME * torch.tensor([0.4, 1.35, 0.4]).view(3, 1, 1)),
    "burnt out": ("range", (2.2 * FRAME).clamp(0, 1)),
    "crushed": ("range", (FRAME - 0.4).clamp(0, 1)),
    "fringes": ("outlines", torch.where(EDGES, 0.95, FRAME)),
}


@pytest.mark.parametrize(("name", "restyled"), FLAWED.values(), ids=FLAWED)
def test_a_flaw_is_the_lowest_score(name, restyled):
    scores = frame_scores(FRAME, restyled, IDS, CITYSCAPES)
    assert scores[name] == overall(scores) < 0.6


@pytest.mark.parametrize("restyled", [0.3 * FRAME, FRAME**0.7, painted(SKY, 0.5, 0.72, 0.9)])
def test_a_change_of_light_is_no_flaw(restyled):
    assert overall(frame_scores(FRAME, restyled, IDS, CITYSCAPES)) > 0.9


def test_bytes_score_as_floats_do():
    pictures = [(picture * 255).round() for picture in (FRAME, FLAWED["a turquoise car"][1])]
    as_bytes = frame_scores(*(picture.byte() for picture in pictures), IDS, CITYSCAPES)
    assert as_bytes == frame_scores(*(picture / 255 for picture in pictures), IDS, CITYSCAPES)
    assert as_bytes.keys() == MEANINGS.keys()


@pytest.mark.parametrize("value", [0.0, 0.5, torch.nan])
def test_a_blank_frame_or_result_scores_nothing(value):
    blank = torch.full_like(FRAME, value)
    for pair in ((blank, FRAME), (FRAME, blank), (blank, blank)):
        assert not any(frame_scores(*pair, IDS, CITYSCAPES).values())


def test_a_frame_with_no_labels_and_no_grey_is_scored():
    red = FRAME * torch.tensor([1.0, 0.1, 0.1]).view(3, 1, 1) + torch.tensor([0.1, 0, 0]).view(3, 1, 1)
    assert overall(frame_scores(red, 0.8 * red, torch.full_like(IDS, UNLABELLED), CITYSCAPES)) == 1


@pytest.mark.parametrize(("light", "shift"), [("night", 0), ("night", 1), ("overcast", 1)])
def test_color_leaves_no_fringe_on_soft_edges_with_labels_a_pixel_off(light, shift):
    dim = torch.where(SKY, 0.6, FRAMES / 4)
    soft = torch.nn.functional.avg_pool2d(dim, 3, 1, 1, count_include_pad=False).roll((shift, shift), (2, 3))
    restyler = ColorRestyler()
    fit = restyler.fit(restyler.prepare(photos(light)), soft, LABELS)
    by_label = fit.change(0)(soft[0].flatten(1), IDS.flatten()).view_as(soft[0])
    unmixed, plain = (
        fringes(Crossings.of(soft[0], result, IDS), only=CLASS["sky"]).float().mean()
        for result in (restyler.apply(fit, soft, LABELS)[0], by_label)
    )
    assert unmixed < 0.03 < 0.1 < plain
