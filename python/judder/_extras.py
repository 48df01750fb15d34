"""Imports of optional dependencies."""

from importlib import import_module
from typing import Any


def import_optional(module: str, *, extra: str, purpose: str) -> Any:
    """Import `module`, or raise an error that names `purpose` and the `extra` to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}, which is not installed. "
            f"Install judder with its '{extra}' extra: pip install \".[{extra}]\""
        ) from error
