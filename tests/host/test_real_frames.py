"""A real simulator frame and a real photo, through real DINOv2 and the real VAE."""

import numpy as np
import torch
from support.wiener_graph import restyled_by_wiener

from astad_core.images import read_image
from astad_core.labels.decode import read_labels
from astad_core.tensors import from_pixels
from astad_core.transfer.fidelity import fidelity


def test_a_gta5_frame_takes_a_night_photos_light_cleanly(server, real_data):
    frame, labels = (real_data / "formats/gta5" / part / "00005.png" for part in ("images", "labels"))
    photo = real_data / "real-bdd100k/images/a1a8db6b-f5d2991f.jpg"
    result = restyled_by_wiener(server.client, server.checkpoint, frame, labels, photo, megapixels=0.06)
    original, ids = read_image(frame), read_labels(labels)[0]

    assert result.shape == original.shape == (1052, 1914, 3)
    dimming = result.mean() / original.mean()
    assert dimming < 0.4
    bonnet = np.s_[-40:, 900:1500]
    assert result[bonnet].mean() / original[bonnet].mean() < 1.5 * dimming
    # AdaIN that runs away on a small class shows as patches of saturated colour.
    assert (np.ptp(result, axis=-1) > 150).mean() < 1e-4
    assert fidelity(from_pixels(original), from_pixels(result.copy()), torch.from_numpy(ids)) > 0.85
