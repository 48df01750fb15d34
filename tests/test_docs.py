"""The docs' examples run and print what they show, and their links and quoted messages exist.

Each page runs from the top, in a directory where `judder demo` has run. An example's expected
output is below its `$` line in a `console` block, or in a comment after its `print` in a `python`
block. In expected output, "..." matches any text.
"""

import ast
import doctest
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from unittest.mock import patch

import pytest

from judder.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
INSTALL_OR_BENCHMARK_COMMAND = re.compile(r"\bpip |\bpytest\b|\bbenchmarks[./]")


def find_examples(page):
    """Return (language, code) of each block, except diagrams, installs and benchmarks."""
    return [
        (language, code)
        for language, code in CODE_BLOCK.findall(PAGES[page])
        if (language != "text" or "judder" in code)
        and not INSTALL_OR_BENCHMARK_COMMAND.search(code)
    ]


def assert_output_matches(output, expected):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(expected, output, flags), f"Printed:\n{output}"


def run_bash(code):
    command = ["bash", "-eo", "pipefail", "-c", code]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("docs") / "judder-demo"
    app(["demo", str(directory)], standalone_mode=False)
    return directory


@pytest.fixture
def run_page(demo, tmp_path, monkeypatch, capsys, request):
    """A function that runs a page's examples. Those on real recordings come last, and may skip."""
    shutil.copytree(demo, tmp_path / demo.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    namespace = {}

    def run_python(code):
        for statement in ast.parse(code).body:
            capsys.readouterr()
            exec(compile(ast.Module([statement], []), code, "exec"), namespace)
            line = code.splitlines()[statement.end_lineno - 1]
            if expected := re.fullmatch(r"\s*print\(.*\)  # (.*)", line):
                assert_output_matches(capsys.readouterr().out, expected[1])

    def run_console(code):
        for session in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
            command, _, expected = session.partition("\n")
            assert_output_matches(run_bash(command), expected)

    def run_page(page):
        runners = {"python": run_python, "sh": run_bash, "console": run_console}
        for language, code in find_examples(page):
            if "downloads/" in code and not Path("downloads").exists():
                Path("downloads").symlink_to(request.getfixturevalue("data"))
            assert language in runners, f"Write this as python, sh or console:\n{code}"
            runners[language](code)

    with patch.dict(os.environ):  # a Dask cluster modifies the environment
        yield run_page


@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if find_examples(page) and page.stem != "cuda"),
    ids=lambda page: page.stem,
)
def test_examples_run(page, run_page):
    run_page(page)


def test_cuda_examples_run(gpu, run_page, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", gpu.cupy)  # the shim's mock, if there is no GPU
    run_page(ROOT / "docs/cuda.md")


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", PAGES[page]), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.stem)
def test_links_resolve_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = Path(os.path.normpath(page.parent / path)) if path else page
        assert target.exists()
        assert not anchor or anchor in get_anchors(target)


def test_readme_lists_every_page():
    pages = [f"docs/{page.name}" for page in ROOT.glob("docs/*.md")]
    assert [page for page in pages if f"]({page})" not in PAGES[ROOT / "README.md"]] == []


def test_troubleshooting_messages_exist_in_source():
    sources = (ast.parse(file.read_text("utf-8")) for file in ROOT.glob("python/judder/**/*.py"))
    nodes = (node for source in sources for node in ast.walk(source))
    strings = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    quotes = re.findall(r"^\| `([^`]*)` \|", PAGES[ROOT / "docs/troubleshooting.md"], re.MULTILINE)
    assert quotes
    fragments = [fragment.strip() for quote in quotes for fragment in quote.split("...")]
    assert [fragment for fragment in fragments if fragment not in strings] == []
