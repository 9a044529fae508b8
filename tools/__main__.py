from astad_core.server.server import started_server

from .generate import generated_files
from .thumbnails import write_thumbnails

with started_server() as client:
    for path, text in generated_files(client.request("GET", "/object_info").json()):
        path.write_text(text, "utf-8", newline="\n")
write_thumbnails()
