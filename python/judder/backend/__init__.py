"""The same few coarse operations on each device; the only importer of compiled code."""

from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any, TypeAlias

from judder.backend import cpu

# An array on a back end's device: NumPy's for cpu, CuPy's for cuda.
DeviceArray: TypeAlias = Any

_DLPACK_CUDA = (2, 13)  # device memory and managed memory


class DeviceError(ValueError):
    """The device that was asked for is missing, is full, or is not where the data is."""


def get_backend(device: str) -> Any:
    """The module `cpu` or `cuda`. Its `xp` is the array library that goes with it."""
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}.")
    return cpu if device == "cpu" else import_module(f"{__name__}.cuda")


def is_on_gpu(array: Any) -> bool:
    """Whether it is a CuPy array, a torch CUDA tensor or the like."""
    offered = hasattr(type(array), "__cuda_array_interface__")
    return offered and array.__dlpack_device__()[0] in _DLPACK_CUDA


def get_device(array: Any) -> str:
    """Return the device that holds `array`: "cuda" or "cpu"."""
    return "cuda" if is_on_gpu(array) else "cpu"


def use_device(array: Any, device: str) -> AbstractContextManager[Any]:
    """The context of all work on a caller's array. It gives the array as the back end takes it."""
    if device != "cpu":
        context: AbstractContextManager[Any] = get_backend(device).use_device(array)
        return context
    if is_on_gpu(array):
        raise DeviceError(
            "The array is on a GPU, but the device is 'cpu'. Pass device='cuda', or a NumPy array."
        )
    return nullcontext(array)


def copy_to_host(value: Any) -> Any:
    """A NumPy copy of an array that is on a GPU, and anything else as it is."""
    if not is_on_gpu(value):
        return value
    with use_device(value, "cuda") as array:
        return get_backend("cuda").to_host(array)
