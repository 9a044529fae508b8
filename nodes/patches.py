"""The three parts of Stage II as model patches. They take effect in ASTAD Sampler and nowhere else."""

from dataclasses import replace
from typing import Any

from comfy.model_patcher import ModelPatcher
from comfy_api.latest import io

from ..astad_core.transfer.diffusion.settings import THRESHOLDS, AttentionFilter, HybridAdain, Parts, Voting
from .host.unet import find_layers
from .sockets import CATEGORY

PARTS_KEY = "astad_parts"


def parts_of(model: ModelPatcher) -> Parts:
    return model.model_options.get(PARTS_KEY, Parts(voting=None, attention_filter=None, adain=None))


def _patched(model: ModelPatcher, **part: Any) -> io.NodeOutput:
    find_layers(model)  # Refuses an unsupported model at the first node that sees it.
    clone = model.clone()
    clone.model_options[PARTS_KEY] = replace(parts_of(model), **part)
    return io.NodeOutput(clone)


def _schema(node_id: str, display_name: str, description: str, *settings: io.Input) -> io.Schema:
    return io.Schema(
        node_id=node_id,
        display_name=display_name,
        category=f"{CATEGORY}/method",
        description=description,
        inputs=[io.Model.Input("model", tooltip="An SD1.5, SD2 or SDXL model. Patches go in any order."), *settings],
        outputs=[io.Model.Output("model", tooltip="For the next patch, or for ASTAD Sampler.")],
    )


class SemanticVotingHook(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _schema(
            "ASTADSemanticVotingHook",
            "Semantic Voting Hook",
            "Lets the U-Net's finest layers correct the photo's labels where the prior is unsure. "
            "Without it, the prior is used as it is.",
            io.Float.Input(
                "min_similarity",
                default=Voting.min_similarity,
                min=-1.0,
                max=1.0,
                step=0.05,
                tooltip="A layer abstains where its best cosine similarity is below this.",
            ),
        )

    @classmethod
    def execute(cls, model: ModelPatcher, min_similarity: float) -> io.NodeOutput:
        return _patched(model, voting=Voting(min_similarity))


class MadAttentionFilterPatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _schema(
            "ASTADMadAttentionFilterPatch",
            "MAD Attention Filter Patch",
            "Lets each pixel borrow texture only from strong matches of its own class. "
            "Without it, the whole photo leaks into every pixel.",
            io.Float.Input(
                "spreads",
                default=AttentionFilter.spreads,
                min=0.0,
                max=100.0,
                step=0.5,
                tooltip="λ: how many deviations above the typical weight a match must be. Higher transfers less.",
            ),
            io.Combo.Input(
                "threshold",
                options=list(THRESHOLDS),
                advanced=True,
                tooltip="median_mad is the method, estimated from a sample. median_mad_exact reads the whole map, "
                "slowly. mean_std is the paper's ablation.",
            ),
        )

    @classmethod
    def execute(cls, model: ModelPatcher, spreads: float, threshold: str) -> io.NodeOutput:
        return _patched(model, attention_filter=AttentionFilter(spreads, threshold))


class HybridAdainPatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _schema(
            "ASTADHybridAdaIN",
            "Hybrid AdaIN",
            "Moves each class toward its own colours in the photo. Without it, the frame takes the whole photo's.",
            io.Float.Input(
                "gamma",
                default=HybridAdain.gamma,
                min=0.0,
                max=50.0,
                step=0.5,
                tooltip="γ: how firmly a class is held back when the photo shows less of it than the frame does.",
            ),
        )

    @classmethod
    def execute(cls, model: ModelPatcher, gamma: float) -> io.NodeOutput:
        return _patched(model, adain=HybridAdain(gamma))
