"""Adapters that present ComfyUI's models to the core."""
