"""_baseline.pyi declares what each compiled CPU module defines.

`inspect` and mypy's stubtest cannot read pybind11's signatures: these tests parse its docstrings.
"""

import ast
import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path
from typing import TypeVar, get_args

import numpy as np
import pytest

from judder.backend import cpu

STUB_PATH = Path(cpu.__file__).with_name("_baseline.pyi")
STUB = runpy.run_path(str(STUB_PATH), run_name="stub")
STUB_FUNCTIONS = {
    name: value
    for name, value in STUB.items()
    if getattr(value, "__module__", None) == "stub" and inspect.isfunction(value)
}


@pytest.fixture(params=cpu.instruction_sets)
def module(request):
    return import_module(f"judder.backend._{request.param}")


def parse_overloads(function):
    """Return an `ast.FunctionDef` for each signature in a pybind11 docstring."""
    signatures = re.findall(
        rf"^(?:\d+\. )?({function.__name__}\(.*\) -> .*)", function.__doc__, re.M
    )
    assert signatures, function.__doc__
    return [ast.parse(f"def {signature}: ...").body[0] for signature in signatures]


def get_compiled_dtypes(annotations):
    source = " ".join(map(ast.unparse, annotations))
    return {np.dtype(name) for name in re.findall(r"numpy\.(?!typing)(\w+)", source)}


def get_stub_dtypes(annotation):
    if isinstance(annotation, TypeVar):
        return get_stub_dtypes(annotation.__bound__)
    if isinstance(annotation, type) and issubclass(annotation, np.generic):
        return {np.dtype(annotation)}
    return set().union(*map(get_stub_dtypes, get_args(annotation)))


def test_stub_declares_exactly_the_compiled_names(module):
    constants = {name for name in STUB["__annotations__"] if not name.startswith("_")}
    compiled_names = {name for name in dir(module) if not name.startswith("_")}
    assert STUB_FUNCTIONS.keys() | constants == compiled_names
    for name in constants:
        assert type(getattr(module, name)) is STUB["__annotations__"][name]


def test_stub_parameter_names_match(module):
    for name, function in STUB_FUNCTIONS.items():
        # pybind11 shows a positional-only parameter as arg0, arg1, ...
        declared = [
            f"arg{index}" if parameter.kind is parameter.POSITIONAL_ONLY else parameter.name
            for index, parameter in enumerate(inspect.signature(function).parameters.values())
        ]
        for overload in parse_overloads(getattr(module, name)):
            assert declared == [argument.arg for argument in overload.args.args], name


def test_stub_dtypes_match(module):
    for name, function in STUB_FUNCTIONS.items():
        overloads = parse_overloads(getattr(module, name))
        signature = inspect.signature(function)
        for index, parameter in enumerate(signature.parameters.values()):
            expected = get_compiled_dtypes(each.args.args[index].annotation for each in overloads)
            assert get_stub_dtypes(parameter.annotation) == expected, (name, parameter.name)
        # pybind11 gives no dtypes for a result that is a py::tuple or a py::object.
        if expected := get_compiled_dtypes(each.returns for each in overloads):
            assert get_stub_dtypes(signature.return_annotation) == expected, name
