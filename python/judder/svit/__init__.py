"""The Siamese Vision Transformer. Training needs torch; a trained model does not."""

from importlib import import_module
from typing import Any

from judder._extras import import_optional

_MODULE_NAMES = {"SViTClassifier": "estimator", "dkld_loss": "loss"}

__all__ = [*_MODULE_NAMES]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_optional("torch", extra="torch", purpose=name)
    module = import_module(f"{__name__}.{_MODULE_NAMES[name]}")
    globals()[name] = value = getattr(module, name)
    return value
