"""Array types, and the check of a stored model's arrays."""

import numpy as np
from numpy.typing import NDArray

Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
IndexArray = NDArray[np.int64]


def check_arrays(model: object, **wanted: tuple[type, tuple[int, ...]]) -> None:
    """Raise ValueError unless each named field is a finite array of this type and shape."""
    for name, (dtype, shape) in wanted.items():
        array = getattr(model, name)
        if not isinstance(array, np.ndarray) or (array.dtype, array.shape) != (dtype, shape):
            raise ValueError(
                f"{type(model).__name__}.{name} must be {np.dtype(dtype)} of shape {shape}, "
                f"not {np.asarray(array).dtype} of shape {np.shape(array)}."
            )
        if not np.isfinite(array).all():
            raise ValueError(f"{type(model).__name__}.{name} holds NaN or infinity.")
