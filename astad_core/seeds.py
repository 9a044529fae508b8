"""Seeds that follow from a frame's name, so that order and batching do not matter."""

import hashlib


def named_seed(seed: int, name: str) -> int:
    """A 63-bit seed for the thing called `name`, the same on every machine."""
    digest = hashlib.blake2b(f"{seed}/{name}".encode(errors="surrogateescape"), digest_size=8).digest()
    return int.from_bytes(digest, "big") >> 1


def chosen_photo(seed: int, frame_name: str, photo_count: int) -> int:
    """Which of several photos a frame takes when each frame gets one."""
    return named_seed(seed, f"photo/{frame_name}") % photo_count
