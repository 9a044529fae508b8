"""Random-weight models that ComfyUI takes for the real families. They show wiring, time and memory, never quality."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from astad_core.cache import cache_folder
from astad_core.files import atomic_path

from .host import import_comfyui

SD15 = {"context_dim": 768, "num_heads": 8, "num_head_channels": -1}
SD2 = {"context_dim": 1024, "num_heads": -1, "num_head_channels": 64, "use_linear_in_transformer": True}
SDXL = SD2 | {"context_dim": 2048, "num_classes": "sequential", "adm_in_channels": 2816}
SD15_BLOCKS = {
    "num_res_blocks": [2] * 4,
    "transformer_depth": [1] * 6 + [0, 0],
    "transformer_depth_output": [1] * 9 + [0] * 3,
}
TWO_GRIDS = {
    "channel_mult": [1, 1],
    "num_res_blocks": [1, 1],
    "transformer_depth": [1, 0],
    "transformer_depth_output": [1, 1, 1, 0],
}
UNETS = {
    "tiny": SD15 | TWO_GRIDS,
    "sd15": SD15 | SD15_BLOCKS | {"channel_mult": [1] * 4},
    "sd15-full-size": SD15 | SD15_BLOCKS | {"channel_mult": [1, 2, 4, 4], "transformer_depth_middle": 1},
    "sd2-v": SD2 | SD15_BLOCKS | {"channel_mult": [1] * 4},
    "sdxl": SDXL
    | {
        "channel_mult": [1] * 3,
        "num_res_blocks": [2] * 3,
        "transformer_depth": [0, 0, 2, 2, 10, 10],
        "transformer_depth_output": [0] * 3 + [2] * 3 + [1] * 3,
    },
    "inpainting": SD15 | TWO_GRIDS | {"in_channels": 9},
}
COMMON = {
    "image_size": 32,
    "in_channels": 4,
    "model_channels": 320,
    "use_spatial_transformer": True,
    "transformer_depth_middle": -2,
    "legacy": False,
}


def random_weights(module, seed=0):
    """Every layer non-zero, and scaled so that activations stay near 1."""
    generator = torch.Generator().manual_seed(seed)
    weights = {}
    for name, value in module.state_dict().items():
        noise = torch.randn(value.shape, generator=generator)
        if value.ndim > 1:
            weights[name] = noise.mul_(value[0].numel() ** -0.5)
        else:
            weights[name] = 0.02 * noise + name.endswith("weight")
    return weights


def unet_weights(kind, seed=0):
    import_comfyui()
    from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel

    weights = random_weights(UNetModel(**COMMON | UNETS[kind], out_channels=4, device="meta"), seed)
    if kind == "sd2-v":  # ComfyUI tells v-prediction by the spread of this bias.
        weights["output_blocks.11.1.transformer_blocks.0.norm1.bias"] *= 10
    return weights


def load_unet(kind, seed=0, dtype=torch.float32):
    import_comfyui()
    import comfy.sd

    return comfy.sd.load_diffusion_model_state_dict(unet_weights(kind, seed), {"dtype": dtype})


def conditioning(kind="tiny", tokens=77, seed=0):
    generator = torch.Generator().manual_seed(seed)
    embedding = torch.randn(1, tokens, UNETS[kind]["context_dim"], generator=generator)
    return [[embedding, {"pooled_output": torch.randn(1, 1280, generator=generator)}]]


def control_net(kind="tiny"):
    import_comfyui()
    import comfy.controlnet
    from comfy.cldm.cldm import ControlNet

    config = {key: value for key, value in (COMMON | UNETS[kind]).items() if key != "transformer_depth_output"}
    config |= {"transformer_depth": list(config["transformer_depth"]), "transformer_depth_middle": -1}
    network = ControlNet(**config, hint_channels=3)
    network.load_state_dict(random_weights(network))
    return comfy.controlnet.ControlNet(network, load_device=torch.device("cpu"))


def random_vae(width=32, multipliers=(1, 1, 1, 1), blocks=1):
    import_comfyui()
    import comfy.sd
    from comfy.ldm.models.autoencoder import AutoencoderKL

    shape = {"ch": width, "ch_mult": multipliers, "num_res_blocks": blocks, "attn_resolutions": [], "resolution": 256}
    config = {"embed_dim": 4, "ddconfig": shape | {"double_z": True, "z_channels": 4, "in_channels": 3, "out_ch": 3}}
    weights = random_weights(AutoencoderKL(**config))
    return comfy.sd.VAE(weights, config={"params": config})


def real_vae():
    import_comfyui()
    import comfy.sd
    from huggingface_hub import hf_hub_download

    return comfy.sd.VAE(load_file(hf_hub_download("stabilityai/sd-vae-ft-mse", "diffusion_pytorch_model.safetensors")))


def checkpoint(kind):
    """A cached checkpoint file with a random U-Net and text encoder. Only the tiny one has the real VAE."""
    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    path = cache_folder() / "stand-ins" / f"{kind}-{recipe}.safetensors"
    if not path.exists():
        import_comfyui()
        from comfy.sd1_clip import SDClipModel

        parts = {
            "model.diffusion_model.": unet_weights(kind),
            "first_stage_model.": (real_vae() if kind == "tiny" else random_vae(128, (1, 2, 4, 4), 2)).get_sd(),
            "cond_stage_model.transformer.": random_weights(SDClipModel(device="meta").transformer),
        }
        weights = {prefix + key: v.half().contiguous() for prefix, part in parts.items() for key, v in part.items()}
        with atomic_path(path) as scratch:
            save_file(weights, scratch)
    return path
