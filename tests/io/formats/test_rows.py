import numpy as np
import pytest
from numpy.testing import assert_allclose

from judder.backend import cpu
from judder.io.formats.dialect import TableDialect
from judder.io.formats.rows import RowParser

CELLS = {
    "number": [
        "0",
        "-1.5",
        "+.5",
        "1e-3",
        "-2.5E+07",
        "0.1234567890123456789",
        " 3 ",
        '"4.5"',
    ],
    "clock": ["10:00:01.25", "2024-03-04T10:00:02Z", '"3/4/24 10:00:03 AM"', "10:00:04:500"],
    "text": ["ok", '"a;b"', "", "7"],
    "": [""],
}
MALFORMED_CELLS = [
    "",
    "-",
    "+-1",
    "1e",
    "1e999",
    "0x10",
    "1.2.3",
    "1,5",
    "nan",
    '"1',
    "1 2",
    ":",
    "1:",
    "é",
]


def parse_or_get_error(dialect, text):
    parser = RowParser(dialect)
    try:
        return next(parser.parse_blocks([text])), parser.locate_sample(parser.row_count)
    except ValueError as error:
        return np.empty(0), str(error)


@pytest.mark.parametrize("seed", range(5))
def test_kernel_and_python_parser_agree_on_values_and_errors(seed, monkeypatch):
    rng, cases = np.random.default_rng(seed), []
    for _ in range(200):
        kinds = ("number", *rng.choice([*CELLS], rng.integers(4)))
        delimiter, mark = rng.choice([";", "\t", "|"]), rng.choice([".", ","])
        lines = [
            delimiter.join(
                rng.choice(MALFORMED_CELLS if rng.random() < 0.03 else CELLS[kind])
                for kind in kinds
            )
            for _ in range(6)
        ]
        lines.insert(rng.integers(6), "")
        cases.append((TableDialect(delimiter, kinds, mark), "\n".join(lines).replace(".", mark)))
    with_kernel = [parse_or_get_error(*case) for case in cases]
    monkeypatch.setitem(vars(cpu), "parse_rows", lambda *arguments: (0, arguments[3], []))
    for case, (values, location) in zip(cases, with_kernel, strict=True):
        expected = parse_or_get_error(*case)
        assert location == expected[1], case
        assert_allclose(values, expected[0], rtol=1e-15)
    assert sum(values.size > 0 for values, _ in with_kernel) > 100


def test_kernel_stops_before_a_line_that_is_not_a_row():
    values = np.zeros((9, 2))
    assert cpu.parse_rows(b" 1 \t -2\n\n3 4 \n5\n6 7\n", " ", "nn", 0, values) == (2, 14, [1])
    assert values[:2].tolist() == [[1, -2], [3, 4]]
    assert cpu.parse_rows(b"1\n2\n", ",", "n", 0, values[:1, :1]) == (1, 2, [])
    with pytest.raises(ValueError, match="newline"):
        cpu.parse_rows(b"1", ",", "n", 0, values[:, :1])
