"""A node for the test server that waits for as long as a file names one of its frames."""

import time
from pathlib import Path

import comfy.model_management


class HoldFrames:
    RETURN_TYPES = ("IMAGE",)
    FUNCTION = "hold"
    CATEGORY = "tests"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"images": ("IMAGE",), "labels": ("ASTAD_LABELS",), "file": ("STRING",)}}

    def hold(self, images, labels, file):
        while Path(file).read_text() in labels.names:
            comfy.model_management.throw_exception_if_processing_interrupted()
            time.sleep(0.05)
        return (images,)


NODE_CLASS_MAPPINGS = {"HoldFrames": HoldFrames}
