"""The libraries that training needs are optional."""

from importlib.util import find_spec

from ..errors import AstadError

TRAIN_PACKAGES = ("accelerate", "matplotlib", "segmentation-models-pytorch", "timm", "torchmetrics", "torchvision")


def require_train_extra() -> None:
    require_packages(TRAIN_PACKAGES, "Segmenters need the optional training libraries")


def require_packages(packages: tuple[str, ...], reason: str) -> None:
    """Say what to install, before any work is done."""
    if missing := [package for package in packages if find_spec(package.replace("-", "_")) is None]:
        raise AstadError(f"{reason}. With the Python that runs this, run: python -m pip install {' '.join(missing)}")
