"""Finding a dataset's files, and which of them make up each frame. Nothing here knows what a label means."""
