"""A segmenter as one ONNX file: RGB bytes `[H, W, 3]` of any size in, class ids `[H, W]` out."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..errors import AstadError
from ..files import atomic_path, mark
from .extra import require_packages
from .network import Network, normalised
from .segmenter import Segmenter
from .sizes import pixel_limit

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

EXPORT_PACKAGES = ("onnx", "onnxscript")
OLDEST_TORCH, TESTED_TORCH = "2.10", "2.14"  # The first exports a ResNet, but not DINOv2.
OPSET = 18  # The first that can antialias

# `Segmenter.segment` around the network. It is written out because sizes that PyTorch traces lose their rounding.
AROUND = """
segmenter (uint8[height, width, 3] photo) => (uint8[height, width] class_ids)
<
    double[1] short_side = {{{short_side}}}, double[1] limit = {{{limit}}}, double[1] stride = {{{stride}}},
    double[1] one = {{1}}, float[1] white = {{255}}, int64[1] first = {{0}},
    int64[2] leading = {{1, 3}}, int64[2] patch = {{{stride}, {stride}}},
    int64[6] interleaved = {{0, 1, 2, 4, 3, 5}}
>
{{
    size = Shape <end = 2> (photo)
    sides = Cast <to = 11> (size)
    shortest = ReduceMin (sides)
    wanted = Div ({target}, shortest)
    area = ReduceProd (sides)
    allowed_area = Div (limit, area)
    allowed = Sqrt (allowed_area)
    scale = Min (wanted, allowed)
    scaled = Mul (sides, scale)
    rounded = Round (scaled)
    working = Max (rounded, one)
    working_size = Cast <to = 7> (working)
    strides = Div (working, stride)
    whole = Round (strides)
    cells = Max (whole, one)
    grid = Cast <to = 7> (cells)
    network_size = Mul (grid, patch)

    floats = Cast <to = 1> (photo)
    planes = Transpose <perm = [2, 0, 1]> (floats)
    batch = Unsqueeze (planes, first)
    image = Div (batch, white)
    working_shape = Concat <axis = 0> (leading, working_size)
    resized = Resize <mode = "linear", antialias = 1, exclude_outside = 1> (image, , , working_shape)
    network_shape = Concat <axis = 0> (leading, network_size)
    stretched = Resize <mode = "linear"> (resized, , , network_shape)
    dimensions = Concat <axis = 0> (leading, grid, patch)
    tiled_shape = Gather (dimensions, interleaved)
    network_tiles = Reshape (stretched, tiled_shape)

    classes_shape = Shape <end = 2> (network_logits)
    logits_shape = Concat <axis = 0> (classes_shape, size)
    enlarged = Resize <mode = "linear"> (network_logits, , , logits_shape)
    best = ArgMax <axis = 1, keepdims = 0> (enlarged)
    map = Squeeze (best, first)
    class_ids = Cast <to = 2> (map)
}}
"""


class _OnTiles(nn.Module):
    """Takes `[1, 3, rows, stride, columns, stride]`, which tells the exporter that the sides are whole strides."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, tiles: Tensor) -> Tensor:
        return self.network.decode(self.network.encode(normalised(tiles.flatten(4, 5).flatten(2, 3))))


def export(segmenter: Segmenter, path: Path) -> None:
    """Write `path`. Its metadata holds the classes' names and colours."""
    if torch.__version__ < OLDEST_TORCH:
        raise _too_old(segmenter)
    require_packages(EXPORT_PACKAGES, "Exporting needs ONNX's libraries")
    import onnx

    try:
        model = _traced(segmenter)
    except torch.onnx.OnnxExporterError as error:
        if torch.__version__ < TESTED_TORCH:
            raise _too_old(segmenter) from error
        raise
    onnx.compose.add_prefix(model, "network_", inplace=True)
    _wrap(model.graph, segmenter)
    model.producer_name = mark("export")
    onnx.helper.set_model_props(model, {"classes": json.dumps(segmenter.classes.to_dict())})
    with atomic_path(path) as scratch:
        scratch.write_bytes(model.SerializeToString())


def _too_old(segmenter: Segmenter) -> AstadError:
    return AstadError(
        f"PyTorch {torch.__version__} cannot export {segmenter.recipe.model}. Export it with PyTorch {TESTED_TORCH} or "
        "later: the run's folder opens there as it is."
    )


def _traced(segmenter: Segmenter) -> "ModelProto":
    stride, free = segmenter.network.stride, torch.export.Dim.AUTO
    program = torch.onnx.export(
        _OnTiles(segmenter.network).eval(),
        (torch.zeros(1, 3, 5, stride, 7, stride, device=segmenter.device),),
        input_names=["tiles"],
        output_names=["logits"],
        dynamic_shapes=({2: free, 4: free},),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    return program.model_proto


def _wrap(graph: "GraphProto", segmenter: Segmenter) -> None:
    import onnx

    short_side, stride = segmenter.recipe.short_side, segmenter.network.stride
    numbers = {"short_side": short_side, "limit": pixel_limit(short_side), "stride": stride}
    around = onnx.parser.parse_graph(AROUND.format(**numbers, target="short_side" if short_side else "shortest"))
    split = 1 + next(place for place, node in enumerate(around.node) if node.output[0] == graph.input[0].name)
    nodes = [*around.node[:split], *graph.node, *around.node[split:]]
    for node in nodes:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine
    for name, items in (("node", nodes), ("input", around.input), ("output", around.output)):
        graph.ClearField(name)
        getattr(graph, name).extend(items)
    used = {name for node in nodes for name in node.input}
    graph.initializer.extend(constant for constant in around.initializer if constant.name in used)
