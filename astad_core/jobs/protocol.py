"""What the command line and the nodes agree on."""

# Keys of extra_model_paths.yaml under which ComfyUI's operator allows more folders.
READABLE_KEY = "astad_read"
WRITABLE_KEY = "astad_write"

CHUNK_FRAMES = 16
MAX_CHUNK_FRAMES = 256
BANK_FILE = "bank.safetensors"
BANK_NODES = ("ASTADOpenDataset", "ASTADBuildBank")

# Inputs that say which part of the job a prompt does and where it goes, not what the result is.
JOB_INPUTS = {
    "ASTADLoadFrames": ("chunk", "count", "names"),
    "ASTADSaveDataset": ("folder", "wait"),
    "ASTADBuildBank": ("keep_as",),
}
