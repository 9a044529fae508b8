"""A node for the test server: it swaps a model's U-Net for a Wiener filter fitted to an image's latent."""

import runpy
from pathlib import Path

wiener_denoiser = runpy.run_path(str(Path(__file__).parents[2] / "support" / "wiener.py"))["wiener_denoiser"]


class WienerModel:
    RETURN_TYPES = ("MODEL",)
    FUNCTION = "patch"
    CATEGORY = "tests"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"model": ("MODEL",), "vae": ("VAE",), "image": ("IMAGE",)}}

    def patch(self, model, vae, image):
        denoise = wiener_denoiser(model.model.process_latent_in(vae.encode(image[:, :256, :512])))
        clone = model.clone()
        clone.set_model_unet_function_wrapper(lambda _, call: denoise(call["input"], call["timestep"][0]))
        return (clone,)


NODE_CLASS_MAPPINGS = {"WienerModel": WienerModel}
