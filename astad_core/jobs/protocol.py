"""What the command line and the nodes agree on."""

# Keys of extra_model_paths.yaml under which ComfyUI's operator allows more folders.
READABLE_KEY = "astad_read"
WRITABLE_KEY = "astad_write"

CHUNK_FRAMES = 16
MAX_CHUNK_FRAMES = 256
MAX_VARIANTS = 64

# In a prompt's extra_pnginfo. It tells ASTAD Save Dataset that the sender will finish the job itself.
SENDER_FINISHES = "astad_sender_finishes"

# The commands' uploads lie in this subfolder of ComfyUI's temporary folder. ComfyUI marks such a path with a suffix.
UPLOAD_FOLDER = "astad"
TEMPORARY = " [temp]"
