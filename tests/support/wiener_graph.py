"""The shipped full-method workflow with a Wiener filter in the U-Net's place, run on files over HTTP."""

import io

import numpy as np
from PIL import Image

from astad_core.jobs.graph import nodes_of, only_node, set_inputs, upstream
from astad_core.server.workflows import attach_files, shipped_workflow


def restyled_by_wiener(client, checkpoint, frame, labels, photo, megapixels):
    graph = shipped_workflow("full-method")
    folder = client.upload({"frame.png": frame.read_bytes(), "labels.png": labels.read_bytes()})
    set_inputs(graph, "LoadImage", image=f"{folder}/frame.png [temp]")
    set_inputs(graph, "ASTADLoadLabels", image=f"{folder}/labels.png [temp]")
    set_inputs(graph, "CheckpointLoaderSimple", ckpt_name=checkpoint)
    set_inputs(graph, "ASTADReference", megapixels=megapixels)
    attach_files(graph, client, [photo], None)

    loader, picture = only_node(graph, "CheckpointLoaderSimple"), nodes_of(graph, "LoadImage")[0]
    set_inputs(graph, "ASTADReference", "ASTADSemanticVotingHook", model=["wiener", 0])
    inputs = {"model": [loader, 0], "vae": [loader, 2], "image": [picture, 0]}
    graph["wiener"] = {"class_type": "WienerModel", "inputs": inputs}
    save = only_node(graph, "SaveImage")
    outputs = client.wait(client.submit(upstream(graph, save)))
    return np.asarray(Image.open(io.BytesIO(client.download(outputs[save]["images"][0]))))
