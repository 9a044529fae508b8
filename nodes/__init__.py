"""The ComfyUI nodes: thin wrappers over `astad_core`, and the only code that imports ComfyUI."""

from comfy_api.latest import ComfyExtension, io
from server import PromptServer

from . import (
    bank,
    color,
    compare,
    correct,
    dataset,
    gap,
    loaders,
    patches,
    prior,
    reference,
    sampler,
    save,
    scenes,
    segmenting,
    training,
)
from .host.queue import stop_chain


class AstadExtension(ComfyExtension):
    async def on_load(self) -> None:
        PromptServer.instance.routes.post("/astad/stop/{first}")(stop_chain)

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            scenes.StreetScene,
            loaders.LoadLabels,
            loaders.LoadPhotos,
            bank.BuildBank,
            bank.LoadBank,
            prior.DinoPriorExtractor,
            correct.CorrectLabels,
            prior.CombinePhotos,
            reference.PrepareReference,
            patches.SemanticVotingHook,
            patches.MadAttentionFilterPatch,
            patches.HybridAdainPatch,
            sampler.Sampler,
            color.ColorTransfer,
            compare.Compare,
            gap.MeasureGap,
            dataset.OpenDataset,
            dataset.LoadFrames,
            save.SaveDataset,
            training.TrainSegmenter,
            training.LoadSegmenter,
            segmenting.Segment,
            segmenting.ScoreLabels,
        ]


async def comfy_entrypoint() -> AstadExtension:
    return AstadExtension()
