"""The size at which a network sees a picture."""

MAX_WORKING_PIXELS = 2048 * 2048


def network_size(size: tuple[int, int], short_side: int) -> tuple[int, int]:
    """The sides keep their order and ratio. A `short_side` of 0 keeps the size, up to `MAX_WORKING_PIXELS`."""
    scale = short_side / min(size) if short_side else 1.0
    scale = min(scale, (pixel_limit(short_side) / (size[0] * size[1])) ** 0.5)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def pixel_limit(short_side: int) -> int:
    return max(MAX_WORKING_PIXELS, 2 * short_side**2)
