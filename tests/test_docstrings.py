"""The examples in the package's docstrings run, and every public name has a docstring."""

import doctest
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

import judder

ROOT = Path(judder.__file__).parent
MODULE_NAMES = [
    ".".join(("judder", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__")
    for path in sorted(ROOT.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULE_NAMES)
def test_examples_pass(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS)
    assert (results.failed, results.attempted > 0) == (0, True)


@pytest.mark.parametrize("name", judder.__all__)
def test_public_name_has_a_docstring(name):
    assert pkgutil.resolve_name(f"judder:{name}").__doc__
