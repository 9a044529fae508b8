"""A node for the test server that fails on some frames and blackens another."""

import torch


class SpoilFrames:
    RETURN_TYPES = ("IMAGE",)
    FUNCTION = "spoil"
    CATEGORY = "tests"

    @classmethod
    def INPUT_TYPES(cls):
        names = {"crash_on": ("STRING",), "blacken": ("STRING",)}
        return {"required": {"images": ("IMAGE",), "labels": ("ASTAD_LABELS",), **names}}

    def spoil(self, images, labels, crash_on, blacken):
        if any(crash_on in name for name in labels.names):
            raise RuntimeError("spoilt")
        return (images * torch.tensor([name != blacken for name in labels.names]).view(-1, 1, 1, 1),)


NODE_CLASS_MAPPINGS = {"SpoilFrames": SpoilFrames}
