"""`judder.read` against `pandas.read_csv`, which is given each file's dialect."""

import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import judder

RATE = 25_600
# File count, row count, signal count, number format, and the options of `pandas.read_csv`.
CASES = {
    "many small": (200, 2_560, 3, "%.5f", {"index_col": 0}),
    "short numbers": (20, 20_480, 4, "%.3f", {"sep": "\t", "header": None}),
    "one column": (1, 400_000, 1, "%.6f", {"header": None}),
    "decimal commas": (1, 200_000, 3, "%.6f", {"index_col": 0, "sep": ";", "decimal": ","}),
    "aligned": (1, 200_000, 3, "%15.7e", {"sep": r"\s+", "header": None}),
    "full precision": (1, 200_000, 3, "%r", {"index_col": 0}),
    "timestamps": (1, 200_000, 3, "%.5f", {"index_col": 0, "parse_dates": True}),
    "huge": (1, 16_000_000, 8, "%.6f", {"sep": "\t", "header": None}),  # 1.2 GB
}
BLOCK_ROW_COUNT = 200_000  # a longer file repeats these rows


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    file_count, row_count, signal_count, number_format, dialect = CASES[request.param]
    values = np.random.default_rng(0).normal(size=(min(row_count, BLOCK_ROW_COUNT), signal_count))
    cells = [[number_format % value for value in row] for row in values.tolist()]
    if "index_col" in dialect:
        times = np.arange(row_count) / RATE
        timestamps = np.datetime64("2024-03-04") + (times * 1e6).astype("m8[us]")
        times = map(str, timestamps if "parse_dates" in dialect else times.round(7))
        cells = [["time", *"xyz"], *([time, *row] for time, row in zip(times, cells, strict=True))]
    separator = dialect.get("sep", ",").replace(r"\s+", " ")
    text = "".join(separator.join(row) + "\n" for row in cells)
    text = text.replace(".", dialect.get("decimal", "."))
    directory = tmp_path_factory.mktemp("text")
    paths = [directory / f"{index}.csv" for index in range(file_count)]
    for path in paths:
        with path.open("w") as file:
            file.writelines([text] * max(row_count // BLOCK_ROW_COUNT, 1))
            os.fsync(file)  # keeps write-back out of the timing
    yield request.param, paths, dialect, values
    for path in paths:
        path.unlink()


def read_with_judder(path, dialect):
    return judder.read(path, RATE).samples


def read_with_pandas(path, dialect):
    return pd.read_csv(path, **dialect).to_numpy().T


@pytest.mark.parametrize("read", [read_with_judder, read_with_pandas])
def test_text(benchmark, case, read):
    benchmark.group, paths, dialect, values = case
    rounds = 3 if benchmark.group == "huge" else 7
    results = benchmark.pedantic(lambda: [read(path, dialect) for path in paths], rounds=rounds)
    assert_allclose(results[-1][:, -len(values) :], values.T, atol=1e-3)


@pytest.mark.parametrize("case", ["huge"], indirect=True)
def test_memory(case):
    tracemalloc.start()
    samples, peak = read_with_judder(case[1][0], {}), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{samples.nbytes / 1e6:.0f} MB of samples, {peak / 1e6:.0f} MB allocated at the peak")
    assert peak < 200e6
