"""The GPU itself: whether there is one, and whose device and stream the work goes to.

Importing this raises DeviceError, which names all that is missing.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from judder.backend import DeviceArray, DeviceError, is_on_gpu


def _load() -> tuple[Any, ...]:
    missing = []
    try:
        kernels = import_module("judder.backend._cuda")
    except ModuleNotFoundError:
        missing.append(
            "This judder was built without its CUDA module: with nvcc 12 or newer on the PATH, "
            "reinstall it by `pip install . -C cmake.define.JUDDER_CUDA=ON`."
        )
    try:
        cupy = import_module("cupy")
        missing += _missing_hardware(cupy.cuda.runtime)
        cublas, cufft = import_module("nvmath.bindings.cublas"), import_module("cupyx.scipy.fft")
        for library in ("cublas", "cufft"):
            import_module("cuda.pathfinder").load_nvidia_dynamic_lib(library)
    except ModuleNotFoundError as error:
        missing.append(
            f"{'CuPy' if error.name == 'cupy' else error.name} is not installed: install judder "
            "with its 'cuda13' extra, or 'cuda12' for a driver before 580, as in "
            '`pip install ".[cuda13]"`.'
        )
    except (ImportError, RuntimeError) as error:
        missing.append(f"CuPy can't load CUDA's libraries: {str(error).strip()}")
    if missing:
        raise DeviceError(" ".join(["The device 'cuda' can't be used.", *missing]))
    return kernels, cupy, cublas, cufft


def _missing_hardware(runtime: Any) -> list[str]:
    if runtime.driverGetVersion() == 0:
        return ["No NVIDIA driver is installed."]
    try:
        runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        return [f"The driver offers no GPU ({error}): check nvidia-smi and CUDA_VISIBLE_DEVICES."]
    return []


kernels, cupy, cublas, _cufft = _load()


def _get_device_and_stream() -> tuple[int, int]:
    return cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream().ptr


def launch(kernel: str, *arguments: Any) -> None:
    """Queue a kernel of csrc/cuda/kernels.hpp on CuPy's current device and stream."""
    device, stream = _get_device_and_stream()
    try:
        getattr(kernels, kernel)(device, stream, *arguments)
    except RuntimeError as error:
        raise DeviceError(f"GPU {device} could not start the kernel {kernel}: {error}.") from None


def get_cublas_handle() -> int:
    """Return CuPy's handle for this thread and device, bound to the current stream."""
    handle: int = cupy.cuda.Device().cublas_handle
    cublas.set_stream(handle, cupy.cuda.get_current_stream().ptr)
    return handle


def compute_fft(signals: DeviceArray) -> DeviceArray:
    """Transform the last axis of a C-ordered complex64 array, which may be overwritten."""
    plan = _get_fft_plan(signals.shape, *_get_device_and_stream(), threading.get_ident())
    return _cufft.fft(signals, overwrite_x=True, plan=plan)


@lru_cache(maxsize=16)
def _get_fft_plan(shape: tuple[int, ...], *owner: int) -> Any:
    """Before 14.3 CuPy's cache shares a plan between streams, which race for its work area."""
    return _cufft.get_fft_plan(cupy.empty(shape, "complex64"), axes=-1)


def cache_on_devices(*arrays: Any) -> Callable[[], list[DeviceArray]]:
    """Return a function that gives the current GPU's copies of `arrays`.

    The first call on each GPU uploads them and blocks, so that any stream can then read them.
    """
    upload = cache(lambda device: [cupy.asarray(array, blocking=True) for array in arrays])
    return lambda: upload(cupy.cuda.runtime.getDevice())


def require_finite(is_finite: Any) -> None:
    if not is_finite:
        raise ValueError("The input holds NaN or infinity.")


@contextmanager
def use_device(array: Any) -> Iterator[Any]:
    """Make the device of `array` current, and for a tensor torch's stream.

    Yields a device array as CuPy's, on the same memory, and anything else as it is.
    """
    with ExitStack() as stack:
        if is_on_gpu(array):
            stack.enter_context(cupy.cuda.Device(array.__dlpack_device__()[1]))
            if _is_tensor(array):
                handle = sys.modules["torch"].cuda.current_stream(array.device).cuda_stream
                stack.enter_context(_torch_stream(cupy.cuda.runtime.getDevice(), handle))
        try:
            yield _borrow(array)
        except tuple(_out_of_memory()) as error:
            raise DeviceError(
                f"GPU {cupy.cuda.runtime.getDevice()} has too little memory. {error} "
                "Use fewer rows or a smaller max_nodes, or the device 'cpu'."
            ) from None


@cache
def _torch_stream(device: int, handle: int) -> Any:
    """Kept for good, as torch keeps its streams: CuPy's may destroy its handle when it goes."""
    return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))


def _out_of_memory() -> Iterator[type[Exception]]:
    yield cupy.cuda.memory.OutOfMemoryError
    if "torch" in sys.modules:
        yield sys.modules["torch"].cuda.OutOfMemoryError


def _borrow(array: Any) -> Any:
    """Another library's device array as CuPy's, ready for the current stream."""
    if isinstance(array, cupy.ndarray) or not is_on_gpu(array):
        return array
    if _is_tensor(array):
        halved = array.is_floating_point() and array.element_size() < 4  # CuPy may lack the type
        array = array.detach().float() if halved else array.detach()
    return cupy.from_dlpack(array)


def like(original: Any, result: DeviceArray) -> Any:
    """`result` as a tensor or a NumPy array, if `original` is one."""
    if not is_on_gpu(original):
        return cupy.asnumpy(result)
    return sys.modules["torch"].from_dlpack(result) if _is_tensor(original) else result


def allocate_float64(original: Any, size: int) -> Any:
    """Return an uninitialised vector from the allocator of `original`: torch's or CuPy's."""
    if _is_tensor(original):
        return original.new_empty(size, dtype=sys.modules["torch"].float64)
    return cupy.empty(size)


def _is_tensor(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)
