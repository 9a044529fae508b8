"""ComfyUI's HTTP API."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import requests
import websocket

from ..errors import AstadError
from ..jobs.graph import Graph
from ..jobs.protocol import UPLOAD_FOLDER

TIMEOUT_SECONDS = 120

Outputs = dict[str, dict[str, Any]]  # By node id
OnProgress = Callable[[str, int, int], None]  # Node id, done, total


class ServerGoneError(AstadError):
    pass


class NodeError(AstadError):
    def __init__(self, message: str, node_id: str = "") -> None:
        super().__init__(message)
        self.node_id = node_id


class Client:
    """One connection. Leaving its `with` block cancels whatever it still has queued."""

    def __init__(self, url: str) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._id = uuid4().hex
        self._queued: list[str] = []
        self._http = requests.Session()
        self._http.trust_env = False  # A proxy meant for the internet cannot reach a local server.
        with self._reachable():
            address = f"ws{self.url.removeprefix('http')}/ws?clientId={self._id}"
            self._events = websocket.create_connection(address, TIMEOUT_SECONDS, http_no_proxy=["*"])
        self._events.settimeout(None)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(AstadError):
            self.cancel()
        self._events.shutdown()
        self._http.close()

    def cancel(self) -> None:
        """Drop our own prompts, and nobody else's."""
        queued, self._queued = self._queued, []
        self.request("POST", "/queue", json={"delete": queued})
        for prompt_id in queued:
            self.request("POST", "/interrupt", json={"prompt_id": prompt_id})

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        with self._reachable():
            response = self._http.request(method, self.url + path, timeout=TIMEOUT_SECONDS, **options)
        if not response.ok and path != "/prompt":
            raise AstadError(f"ComfyUI answered {path} with {response.status_code} {response.reason}.")
        return response

    def upload(self, files: Mapping[str, bytes]) -> str:
        """Put `files` in the server's temporary folder, which it empties when it starts and stops.

        Returns their subfolder. It is named after their content, so that ComfyUI's cache knows them again.
        """
        digest = hashlib.sha256()
        for name, content in files.items():
            digest.update(name.encode(errors="replace") + content)
        folder = f"{UPLOAD_FOLDER}/{digest.hexdigest()[:16]}"
        for name, content in files.items():
            subfolder, _, file_name = f"{folder}/{name}".rpartition("/")
            place = {"type": "temp", "subfolder": subfolder}
            self.request("POST", "/upload/image", files={"image": (file_name, content)}, data=place)
        return folder

    def download(self, image: Mapping[str, str]) -> bytes:
        return self.request("GET", "/view", params=image).content

    def submit(self, graph: Graph, extra_pnginfo: Mapping[str, Any] = {}) -> str:
        prompt = {"prompt": graph, "client_id": self._id, "extra_data": {"extra_pnginfo": dict(extra_pnginfo)}}
        answer = self.request("POST", "/prompt", json=prompt).json()
        self._queued += [answer["prompt_id"]] if "prompt_id" in answer else []
        # ComfyUI accepts a graph as long as any one of its outputs is valid.
        problems = [
            f"{node['class_type']}: {error['message']} ({error['details']})"
            for node in answer.get("node_errors", {}).values()
            for error in node["errors"]
        ]
        if problems or "error" in answer:
            raise AstadError(f"ComfyUI refused the workflow. {'; '.join(problems) or answer['error']['message']}")
        return answer["prompt_id"]

    def wait(self, prompt_id: str, on_progress: OnProgress = lambda node, done, total: None) -> Outputs:
        """Follow a prompt to its end. Wait for prompts in the order that they were submitted."""
        self._follow(prompt_id, on_progress)
        self._queued.remove(prompt_id)
        history = self.request("GET", f"/history/{prompt_id}").json().get(prompt_id)
        if history is None:
            raise AstadError("The job was cleared from ComfyUI's queue.")
        self.request("POST", "/history", json={"delete": [prompt_id]})
        for kind, event in history["status"]["messages"]:
            if kind == "execution_error":
                raise NodeError(f"{event['node_type']}: {event['exception_message'].strip()}", event["node_id"])
            if kind == "execution_interrupted":
                raise AstadError("The job was cancelled in ComfyUI.")
        return history["outputs"]

    def _follow(self, prompt_id: str, on_progress: OnProgress) -> None:
        """A prompt that is cleared from the queue sends no message of its own, but the queue sends its status."""
        if not self._is_queued(prompt_id):
            return
        for kind, event in self._messages():
            if kind == "progress" and event.get("prompt_id") == prompt_id:
                on_progress(event["node"], event["value"], event["max"])
            elif kind == "status" and not self._is_queued(prompt_id):
                return

    def _is_queued(self, prompt_id: str) -> bool:
        queue = self.request("GET", "/queue").json()
        return any(entry[1] == prompt_id for entry in queue["queue_running"] + queue["queue_pending"])

    def _messages(self) -> Iterator[tuple[str, dict[str, Any]]]:
        while True:
            with self._reachable():
                message = self._events.recv()
            if message and isinstance(message, str):  # Binary messages are previews.
                parsed = json.loads(message)
                yield parsed["type"], parsed["data"]

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, websocket.WebSocketException) as error:
            raise ServerGoneError(f"ComfyUI at {self.url} does not answer ({error}).") from None
