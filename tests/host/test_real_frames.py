"""A real simulator frame and a real photo, through real DINOv2 and the real VAE."""

import numpy as np
import torch
from support import stand_ins
from support.grain import grain_left, smoothed
from support.wiener_graph import restyled_by_wiener

from astad_core.images import read_image
from astad_core.labels.decode import read_labels
from astad_core.tensors import from_pixels
from astad_core.transfer.diffusion.detail import restore_detail
from astad_core.transfer.fidelity import fidelity
from astad_core.transfer.sizing import resize


def test_a_gta5_frame_takes_a_night_photos_light_cleanly(server, real_data):
    frame, labels = (real_data / "formats/gta5" / part / "00005.png" for part in ("images", "labels"))
    photo = real_data / "real-bdd100k/images/a1a8db6b-f5d2991f.jpg"
    result = restyled_by_wiener(server.client, server.checkpoint, frame, labels, photo, megapixels=0.06)
    original, ids = read_image(frame), read_labels(labels)[0]

    assert result.shape == original.shape == (1052, 1914, 3)
    dimming = result.mean() / original.mean()
    assert dimming < 0.4
    bonnet = np.s_[-40:, 900:1500]
    assert result[bonnet].mean() / original[bonnet].mean() < 2 * dimming  # `color` dims white less than grey.
    # AdaIN that runs away on a small class shows as patches of saturated colour.
    assert (np.ptp(result, axis=-1) > 150).mean() < 1e-4
    # A night sky is as dark as the buildings, so their edge is lost to the score.
    assert fidelity(from_pixels(original), from_pixels(result.copy()), torch.from_numpy(ids)) > 0.8


@torch.inference_mode()
def test_a_smoothed_road_loses_the_simulators_grain_and_a_two_pixel_pole_survives(real_data):
    frame, labels = (real_data / "formats/gta5" / part / "00005.png" for part in ("images", "labels"))
    frame, ids = from_pixels(read_image(frame))[:, 380:636, 1000:1512], torch.from_numpy(read_labels(labels)[0])
    ids, pole = ids[380:636, 1000:1512], np.s_[..., :100, 101:103]
    frame[pole], ids[pole] = 0.05, 5
    vae, small = stand_ins.real_vae(), resize(smoothed(frame, ids == 0)[None], (128, 256)).clamp(0, 1)
    decoded = vae.decode(vae.encode(small.movedim(1, -1)))[0].movedim(-1, 0)
    result = restore_detail(frame, ids, decoded, torch.ones(256, dtype=torch.bool))
    assert grain_left(result, frame, ids == 0) < 0.25
    assert result[pole].mean() < 0.12 < result[..., :100, [100, 103]].mean() / 3
