"""The libraries that training needs are optional."""

from importlib.util import find_spec

from ..errors import AstadError

TRAIN_PACKAGES = ("accelerate", "matplotlib", "segmentation-models-pytorch", "timm", "torchmetrics")


def require_train_extra() -> None:
    """Say what to install, before any work is done."""
    missing = [package for package in TRAIN_PACKAGES if find_spec(package.replace("-", "_")) is None]
    if missing:
        raise AstadError(
            "Segmenters need the optional training libraries. With the Python that runs this, "
            f"run: python -m pip install {' '.join(missing)}"
        )
