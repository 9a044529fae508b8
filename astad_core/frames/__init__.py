"""Finding a dataset's files, and which of them make up each frame. Nothing here decodes one."""
