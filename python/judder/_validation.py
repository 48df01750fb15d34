"""Argument validation. An argument of the wrong type is bad input, and raises ValueError."""

import inspect
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from types import UnionType
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_NUMERIC_ABCS = {int: Integral, float: Real}  # these include NumPy's scalar types
_CHECKED_PACKAGES = "builtins", "collections", "judder", "os"  # these have no protocols
_TYPE_DESCRIPTIONS = {
    "Integral": "a whole number",
    "Real": "a number",
    "str": "a string",
    "PathLike": "a Path",
    "Iterable": "a list",
    "Mapping": "a dict",
    "NoneType": "None",
}


def check_argument_types(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate `function` to check each argument against its annotation, but not its items."""
    parameters = inspect.signature(function).parameters
    types = {name: _get_checkable_types(spec.annotation) for name, spec in parameters.items()}

    @wraps(function)
    def call_checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        for name, value in *zip(parameters, args, strict=False), *kwargs.items():
            check_type(name, value, *types.get(name, [object]))
        return function(*args, **kwargs)

    return call_checked


def check_type(name: str, value: Any, *types: type) -> None:
    """Raise ValueError unless `value`, the argument `name`, is an instance of one of `types`."""
    value = _unwrap_scalar(value)
    if not isinstance(value, types):
        expected = " or ".join(map(_describe_type, types))
        is_scalar = value is None or isinstance(value, str | Real)
        actual = f"{value!r:.60}" if is_scalar else _describe_type(type(value))
        raise ValueError(f"{name} must be {expected}, not {actual}.")


def check_integer(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    """Return the argument `name` as an int in [minimum, maximum], or raise ValueError."""
    value = _unwrap_scalar(value)
    if not (isinstance(value, Integral) and minimum <= int(value) <= (maximum or int(value))):
        bounds = f"from {minimum} to {maximum:,}" if maximum else f"from {minimum} up"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r:.60}.")
    return int(value)


def _unwrap_scalar(value: Any) -> Any:
    """Return the item of a 0-d array, which is how a .npz file stores a number."""
    return value.item() if getattr(value, "shape", None) == () else value


def _get_checkable_types(annotation: Any) -> list[type]:
    """Return the types of `annotation`, or [object] if isinstance cannot check it (ArrayLike)."""
    members = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    types = [get_origin(member) or member for member in members]
    if all(isinstance(t, type) and t.__module__.split(".")[0] in _CHECKED_PACKAGES for t in types):
        return [_NUMERIC_ABCS.get(member, member) for member in types]
    return [object]


def _describe_type(value_type: type) -> str:
    name = value_type.__name__.replace("ndarray", "array")
    return _TYPE_DESCRIPTIONS.get(name) or f"{'an' if name[0] in 'AEIOUaeiou' else 'a'} {name}"
