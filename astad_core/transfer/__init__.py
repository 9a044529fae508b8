"""Stage II: restyle a frame after a photo, class by class."""
