"""Finding, starting and talking to a ComfyUI server."""
