"""Device selection and input validation for estimators that accept GPU arrays."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import validate_data

from judder.backend import DeviceArray, copy_to_host, is_on_gpu, use_device

Method = TypeVar("Method", bound=Callable[..., Any])

FLOAT_DTYPES = (np.float64, np.float32)


def run_on_device(method: Method) -> Method:
    """Run `method` on `estimator.device`, with every argument except X copied to the host."""

    @wraps(method)
    def call_method(estimator: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if estimator.device == "cpu" and type(X) is np.ndarray:
            return method(estimator, X, *args, **kwargs)
        with use_device(X, estimator.device) as array:
            kwargs = {name: copy_to_host(value) for name, value in kwargs.items()}
            return method(estimator, array, *map(copy_to_host, args), **kwargs)

    return cast(Method, call_method)


def validate_input(estimator: Any, X: Any, *y: Any, **options: Any) -> tuple[DeviceArray, ...]:
    """Return (X,) or (X, y), validated by scikit-learn's `validate_data` with `options`.

    For a GPU array, scikit-learn checks a host placeholder of the same shape and dtype. Its values
    are checked here only in training (`y` is given), since the prediction kernels detect NaN.
    """
    if not is_on_gpu(X):
        validated = validate_data(estimator, X, *y, dtype=FLOAT_DTYPES, **options)
        rows, *targets = validated if y else [validated]
        return np.require(rows, requirements="A"), *targets
    placeholder = np.broadcast_to(np.zeros((), X.dtype), X.shape)
    validated = validate_data(estimator, placeholder, *y, ensure_all_finite=False, **options)
    if y and not np.isfinite(X).all():
        raise ValueError("X contains NaN or infinity. Remove or fill those values.")
    return X if X.dtype in FLOAT_DTYPES else X.astype(np.float64), *(validated[1:] if y else ())
