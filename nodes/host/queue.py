"""A prompt that queues its own successor, so that a long job is a chain of ordinary prompts.

One long prompt would not do: ComfyUI keeps every result of the running prompt until memory runs short.
"""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import uuid4

import comfy.model_management
from aiohttp import web
from server import PromptServer

from ...astad_core.jobs.graph import Graph

CHAIN = "astad_chain"  # The key of a `Link` in a successor's extra data
_STOPPED: deque[str] = deque(maxlen=64)  # Chains that were told to stop, by their first prompt


class Link(NamedTuple):
    first: str  # The id of the chain's first prompt
    previous: str
    start: int  # Where in the job this prompt goes on


@dataclass(frozen=True)
class Prompt:
    """An entry of ComfyUI's queue."""

    number: float
    id: str
    graph: Graph
    extra_data: dict[str, Any]
    outputs: list[str]  # The ids of the output nodes to run
    rest: tuple[Any, ...]

    @classmethod
    def running(cls) -> "Prompt":
        """A copy, as it was queued."""
        (item,), _ = PromptServer.instance.prompt_queue.get_current_queue_volatile()
        number, prompt_id, graph, extra_data, outputs, *rest = deepcopy(item)
        return cls(number, prompt_id, graph, extra_data, outputs, tuple(rest))

    @property
    def link(self) -> Link:
        return Link(*self.extra_data.get(CHAIN, (self.id, self.id, 0)))

    def queue_successor(self, start: int, outputs: list[str]) -> None:
        """Queue this graph again, ahead of all that was queued after this prompt."""
        comfy.model_management.throw_exception_if_processing_interrupted()
        graph = deepcopy(self.graph)  # ComfyUI writes into the graph that it runs.
        extra_data, successor = self.extra_data | {CHAIN: Link(self.link.first, self.id, start)}, str(uuid4())
        PromptServer.instance.prompt_queue.put((self.number, successor, graph, extra_data, outputs, *self.rest))

    def take_over(self) -> None:
        """Stop if the chain was stopped, or the prompt before went wrong after it had queued this one.

        Otherwise drop that prompt's history. The first prompt's stays, since its sender may ask for it.
        """
        queue, (first, previous, _) = PromptServer.instance.prompt_queue, self.link
        history = queue.get_history(previous).get(previous)
        if first in _STOPPED or (history and not history["status"]["completed"]):
            raise comfy.model_management.InterruptProcessingException
        if previous != first:
            queue.delete_history_item(previous)


async def stop_chain(request: web.Request) -> web.Response:
    """ComfyUI's own cancel names one prompt, and is lost if that has just ended. This one names the chain."""
    _STOPPED.append(first := request.match_info["first"])
    queue = PromptServer.instance.prompt_queue
    for _, prompt_id, _, extra_data, *_ in queue.get_current_queue_volatile()[0]:
        if extra_data.get(CHAIN, [prompt_id])[0] == first:
            queue.interrupt_if_running(prompt_id)
    return web.Response()
