from datetime import datetime, timedelta
from io import BytesIO, StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from judder import read
from judder.backend import cpu
from judder.io.formats import text as text_format


def read_text(text, *arguments, **options):
    return read(StringIO(text), *arguments, **options)


def make_lines(row_format, count=50, start=0):
    """Return rows formatted from the row index `i` and two oscillating values `x` and `y`."""
    rows = range(start, start + count)
    return "".join(
        row_format(i, round(np.sin(i * i), 4), round(np.cos(i * i), 4)) + "\n" for i in rows
    )


def make_signal(count=50):
    return np.sin(np.arange(count) ** 2).round(4)


def make_random_table(rng):
    """Return a file in a random dialect, and its samples, rate, names, unit and decimal mark."""

    def choose(*choices):
        return choices[rng.integers(len(choices))]

    count, width, rate = (
        choose(12, 100, 2500),
        choose(1, 1, 2, 3, 8),
        choose(1000, 12000, 25600, 48828),
    )
    delimiter, style = (
        choose(",", ";", "\t", " ", "   ", ", ", "|"),
        choose("r", ".6f", ".5E", ".0f"),
    )
    spaces = not delimiter.strip(" ")
    mark = "." if "," in delimiter else choose(".", ",")
    values = rng.normal(size=(width, count)) * (3000 if style == ".0f" else choose(1e-3, 1, 100))
    columns = [[repr(v) if style == "r" else format(v, style) for v in r] for r in values.tolist()]
    samples = np.array(columns, float)

    header = choose(None, "plain", "brackets", "row")
    names, unit = [f"axis{letter}" for letter in "ABCDEFGH"[:width]], choose("g", "m/s²")
    titles, units = [f"{n} ({unit})" if header == "brackets" else n for n in names], [unit] * width
    time = choose(None, "s", "ms", "stamp") if header else choose(None, "s")
    if time == "stamp" and not spaces:
        first = datetime(2024, 12, 31, 23, 59, 59, 995000)
        stamps = [first + timedelta(seconds=i / rate) for i in range(count)]
        row_format = choose(
            "%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%H:%M:%S.%f", "%FT%T.%fZ"
        )
        columns.insert(0, [stamp.strftime(row_format) for stamp in stamps])
        titles, units = ["Timestamp", *titles], ["-", *units]
    elif time := time and time.replace("stamp", "s"):
        columns.insert(0, [f"{i / rate * (1e3 if time == 'ms' else 1):.8f}" for i in range(count)])
        titles, units = [f"Time [{time}]", *titles], [time, *units]
    if choose(False, True):
        columns.insert(0, [str(i + 1) for i in range(count)])
        titles, units = [choose("No", "Index", "Sample"), *titles], ["-", *units]

    rows = [[cell.replace(".", mark) for cell in row] for row in zip(*columns, strict=True)]
    rows = {None: [], "row": [titles, units]}.get(header, [titles]) + rows
    quote, end = choose("", "", '"'), "" if spaces else choose("", "", delimiter)
    body = [delimiter.join(quote + cell + quote for cell in row) + end for row in rows]
    for _ in range(choose(0, 0, 3)):
        body.insert(rng.integers(3, len(body)), choose("", delimiter * (len(columns) - 1)))
    preamble = choose(
        [], ["Site: Pump 7, Außenring", ""], ["Date: 2024-03-04", "Bandwidth: 2000 Hz", ""]
    )
    newline = choose("\n", "\r\n", "\r", "\r\r\n")
    text = newline.join(preamble + body) + choose("", newline, newline * 3)
    data = text.encode(choose("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    unit = unit if header in ("brackets", "row") else None
    return data, samples, rate if time else None, header and tuple(names), unit, mark


@pytest.mark.parametrize("seed", range(200))
def test_random_table_in_a_random_dialect_round_trips(seed):
    data, samples, rate, names, unit, mark = make_random_table(np.random.default_rng(seed))
    try:
        recording = read(BytesIO(data), None if rate else "unknown")
    except ValueError as error:
        if "one number or two" not in str(error):
            raise
        recording = read(BytesIO(data), "unknown", decimal=mark)
    assert_array_equal(recording.samples, samples)
    # Microsecond timestamps determine the rate only to this tolerance.
    assert recording.sample_rate == (rate and pytest.approx(rate, rel=0.1 / samples.shape[1]))
    assert recording.unit == unit
    assert recording.channels == names


@pytest.mark.parametrize("first", ["0", "1", "-3", "12000", "0.5", "1e-3", "+.5", "\ufeff7"])
def test_single_column_without_a_header_gives_one_sample_per_line(first):
    samples = read_text(first + "\n" + make_lines(lambda i, x, y: f"{x}"), 1000).samples
    assert samples.tolist() == [[float(first.lstrip("\ufeff")), *make_signal()]]


@pytest.mark.parametrize(
    "text",
    [
        ",0\n" + make_lines(lambda i, x, y: f"{i},{x}"),
        "# x\n" + make_lines(lambda i, x, y: f"{x}") + "# closed\nEnd of data\n\x1a",
        "state,x\n" + make_lines(lambda i, x, y: f"ok,{x}"),
        "x,label,rpm,temp (°C)\n" + make_lines(lambda i, x, y: f"{x},1,1772,{20 + y}"),
        "x,Tacho (V)\n" + make_lines(lambda i, x, y: f"{x},{5.0 * (i % 9 == 0)}"),
        "x;counter\n" + make_lines(lambda i, x, y: f"{x};{i % 16}"),
        "x\n"
        + make_lines(lambda i, x, y: f"{x}", 25)
        + "x\n"
        + make_lines(lambda i, x, y: f"{x}", 25, 25),
        make_lines(lambda i, x, y: f"{x:.4E}".replace("E", "D").replace("-", "−")),
        make_lines(lambda i, x, y: f'"{i}","{x}"'.replace(".", ",")),
        make_lines(lambda i, x, y: f"{x}".replace(".", ",")),
    ],
    ids=lambda text: repr(text[:12]),
)
def test_only_the_signal_becomes_a_channel(text):
    assert_array_equal(read_text(text, 1000).samples, [make_signal()])


def test_unnamed_time_column_may_be_last_and_a_slow_sine_is_not_time():
    recording = read_text(make_lines(lambda i, x, y: f"{np.sin(i / 3000)},{x},{i / 8000}", 20_000))
    assert (len(recording.samples), recording.sample_rate) == (2, 8000)


def test_table_of_only_ramps_is_read_as_signals():
    assert read_text("1.0,2.0\n3.0,4.0\n5.0,6.0", 1).samples.tolist() == [[1, 3, 5], [2, 4, 6]]
    assert read_text("0,1.0\n0.001,2.0\n0.002,3.0").samples.tolist() == [[1, 2, 3]]


def test_index_counts_only_the_signals():
    text = "n,x,y\n" + make_lines(lambda i, x, y: f"{i},{x},{y}")
    assert_array_equal(read_text(text, 1, 0).samples, [make_signal()])
    with pytest.raises(ValueError, match="no channel 2"):
        read_text(text, 1, 2)


def test_column_numbers_are_a_header_but_a_first_row_of_zero_and_one_is_not():
    assert read_text("0,1\n" + make_lines(lambda i, x, y: f"{x},{y}", 50, 1), 1).samples.shape == (
        2,
        50,
    )
    recording = read_text("0,1\n" + make_lines(lambda i, x, y: f"{i / 1000},{x}", 50, 1))
    assert (recording.samples[0, 0], recording.sample_rate) == (1, 1000)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("dtype", [int, float])
def test_pandas_index_and_column_numbers_are_not_samples(dtype, width, index, rng):
    samples = rng.normal(2048, 50, (width, 100)).astype(dtype)
    text = pd.DataFrame(samples.T).to_csv(index=index)
    decimal = "." if (dtype, width, index) == (int, 2, False) else None
    assert_array_equal(read_text(text, 1, decimal=decimal).samples, samples)


@pytest.mark.parametrize("index", [False, True])
def test_pandas_index_and_column_numbers_are_not_samples_in_a_wide_table(index, rng):
    samples = rng.normal(size=(3, 100))
    assert_array_equal(read_text(pd.DataFrame(samples).to_csv(index=index), 1).samples, samples)


def test_column_numbers_above_a_time_column_are_a_header():
    recording = read_text("0,1\n" + make_lines(lambda i, x, y: f"{i / 1000},{x}"))
    assert_array_equal(recording.samples, [make_signal()])


def test_first_sample_of_zero_is_kept_before_a_trailing_delimiter():
    assert_array_equal(read_text(make_lines(lambda i, x, y: f"{x:g};"), 1).samples, [make_signal()])


@pytest.mark.parametrize("negative", [1, 5, 100])
def test_two_columns_of_signed_counts_lose_no_row(negative, rng):
    samples = rng.integers(1, 2000, (2, 100))
    samples[1, :negative] *= -1
    assert_array_equal(read_text("".join(f"{x},{y}\n" for x, y in samples.T), 1).samples, samples)


@pytest.mark.parametrize("zone", ["+01:00", "+0100", "-0500", "+01"])
def test_timestamps_may_have_a_zone(zone):
    text = make_lines(lambda i, x, y: f"2024-03-05T10:00:00.{i:03}{zone},{x}")
    assert read_text(text).sample_rate == 1000


@pytest.mark.parametrize("cell", ["", "oops"])
def test_invalid_first_sample_beside_a_timestamp_is_reported(cell):
    text = "t,x\n" + make_lines(lambda i, x, y: f"10:00:00.{i:03},{x if i else cell}")
    with pytest.raises(ValueError, match=r"line 2\b"):
        read_text(text)


@pytest.mark.parametrize(
    ("header", "rate"),
    [("Sample rate: 800.000 Hz", 800), ("Sample rate: 25.600 Hz", 25600), ("dt: 1.000 ms", 1000)],
)
def test_point_in_a_header_value_above_integer_samples_is_disambiguated(header, rate):
    text = f"{header}\nx\n" + make_lines(lambda i, x, y: f"{round(x * 1000)}")
    assert read_text(text).sample_rate == rate


def test_signal_along_one_line_is_one_channel():
    assert_array_equal(
        read_text(",".join(map(str, make_signal(5000))), 1).samples, [make_signal(5000)]
    )


@pytest.mark.parametrize(
    ("header", "rate"),
    [
        ("Sample rate: 25600 Hz", 25600),
        ("# fs = 25.6 kHz", 25600),
        ("Sampling Frequency (Hz),12000", 12000),
        ("Sample rate: 12,000 Hz", 12000),
        ("Abtastrate;25,6 kHz", 25600),
        ("SampleRate,500,500", 500),
        ("Sampling interval: 0.04 ms", 25000),
        ("dt [s] = 0.000039", 25600),
    ],
)
def test_header_gives_the_sample_rate(header, rate):
    recording = read_text(
        f"{header}\nSpeed: 1772 rpm\nx,y\n" + make_lines(lambda i, x, y: f"{x},{y}")
    )
    assert (recording.sample_rate, recording.metadata) == (rate, {"rpm": 1772})


@pytest.mark.parametrize("header", ["Bandwidth: 2000 Hz", "Frequency Limit,2000", "Rate,25"])
def test_bandwidth_is_not_parsed_as_the_sample_rate(header):
    text = f"{header}\n" + make_lines(lambda i, x, y: f"{x},{y}")
    with pytest.raises(ValueError, match=r"no sample rate .* --sample-rate"):
        read_text(text)
    assert read_text(text, 5120).samples.shape == (2, 50)


def test_settings_for_each_column_do_not_hide_its_name():
    recording = read_text("x,y,z\nGain,10.2,9.9\n" + make_lines(lambda i, x, y: f"{x},{y},{x}"), 1)
    assert (recording.channels, recording.samples.shape) == (("x", "y", "z"), (3, 50))


def test_ambiguous_comma_is_resolved_by_decimal_or_the_header():
    text = "1,5\n7,25\n2,5\n"
    with pytest.raises(ValueError, match=r"'1,5' at line 1.*--decimal"):
        read_text(text, 1)
    one_column, two_columns = [[1.5, 7.25, 2.5]], [[1, 7, 2], [5, 25, 5]]
    assert read_text(text, 1, decimal=",").samples.tolist() == one_column
    assert read_text(text, 1, decimal=".").samples.tolist() == two_columns
    assert read_text("x\n" + text, 1).samples.tolist() == one_column
    assert read_text("x,y\n" + text, 1).samples.tolist() == two_columns


@pytest.mark.parametrize("line", [2, 3, 31, 2900, 3001])
@pytest.mark.parametrize(
    "row", ["0.1,,0.3", "0.1,0.2", "0.1,nan,0.3", "0.1,0.2,inf", "abc,0.2,0.3", "#DIV/0!,0.2,0.3",
            "0.1,0.2.1,0.3", "0.1,0.2,0.3,0.4", '0.1,"0.2,0.3'],
)  # fmt: skip
def test_invalid_cell_is_reported_with_its_line(row, line, monkeypatch):
    monkeypatch.setattr(text_format, "BLOCK_CHARACTERS", 5000)
    rows = ["x,y,z", *make_lines(lambda i, x, y: f"{x},{y},{x}", 3000).splitlines()]
    rows[line - 1], rows[10], rows[2500] = row, "", ""
    with pytest.raises(ValueError, match=rf"line {line}\b"):
        read_text("\n".join(rows), 1)


def test_threads_keep_the_order_of_rows_and_of_lines(monkeypatch):
    monkeypatch.setattr(text_format, "BLOCK_CHARACTERS", 3000)
    monkeypatch.setitem(vars(cpu), "num_threads", lambda: 3)
    text = make_lines(lambda i, x, y: f"{x}" + "\n" * (i % 1000 == 0), 9000)
    assert_array_equal(read_text(text, 1).samples, [make_signal(9000)])
    with pytest.raises(ValueError, match=r"'oops'.* line 9010"):
        read_text(f"{text}oops\n{text}", 1)


def test_missing_cell_in_an_unselected_channel_is_ignored():
    text = "x,y\n" + make_lines(lambda i, x, y: f"{x},{y if i < 20 else ''}")
    assert_array_equal(read_text(text, 1, "x").samples, [make_signal()])
    with pytest.raises(ValueError, match="line 22 in y"):
        read_text(text, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,x\n", "no table of numbers"),
        ("<h1>\n404\n</h1>\n", "no table of numbers"),
        ("1\0\0\2\n3\n", "not text"),
        ("Bearing 3 was changed on day 12 by Ann.\n", "no table of numbers"),
        ("x\n1.5\noops\n2.5\n", "'oops', which is not a number, at line 3"),
        ("Frequency (Hz),Level\n" + make_lines(lambda i, x, y: f"{i / 2},{x}"), "a spectrum"),
        ("time\n" + make_lines(lambda i, x, y: f"{i / 1000}"), "no time signal"),
        ("x;y\n" + make_lines(lambda i, x, y: f"{x};{y} g"), "plain number"),
        ("x;y\n" + make_lines(lambda i, x, y: f"{x};[{y}]"), "plain number"),
        ("x;y\n" + make_lines(lambda i, x, y: f"{x};{round(y * 1400):,}"), "thousands|line"),
        ("x;y\n" + make_lines(lambda i, x, y: f"1;{round(y * 1400):,}"), "thousands"),
        ("a note\n" * 5000 + make_lines(lambda i, x, y: f"{x}"), "2,000 lines"),
        (("0.5," * 100_000 + "\n") * 40, "over 256 channels"),
        ("1" * 20_000_000, "a line over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_text_without_a_signal_is_rejected_with_its_file_name(text, cause, tmp_path):
    (tmp_path / "pump.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"pump\.csv .*({cause})"):
        read(tmp_path / "pump.csv", 1000)


def test_labview_segments_are_joined():
    segment = "Channels\t1\nY_Unit_Label\tg\nDelta_X\t0,000100\n***End_of_Header***\nX_Value\tv\n"
    body = [make_lines(lambda i, x, y: f"\t{x}".replace(".", ","), 25, start) for start in (0, 25)]
    recording = read_text(
        f"LabVIEW Measurement\t\n{segment}{body[0]}\nX0\t0,0025\n{segment}{body[1]}"
    )
    assert_array_equal(recording.samples, [make_signal()])
    assert (recording.sample_rate, recording.unit) == (10000, "g")


@pytest.mark.parametrize(
    ("name", "shape", "rate", "unit", "first"),
    [
        ("lvm/short.lvm", (2, 10), 25600, ("Newtons", "m/s²"), 0.914018),
        ("lvm/long_single_header_multi_ch.lvm", (3, 16384), 1024, ("g", "m/s²", "m/s²"), 0.05253),
        ("phyphox/2_3sarok2.csv", (4, 800), pytest.approx(100, rel=2e-3), "m/s²", 1.314192079e-2),
    ],
)
def test_real_exports(data, name, shape, rate, unit, first):
    recording = read(data / "formats" / name)
    assert (recording.samples.shape, recording.sample_rate) == (shape, rate)
    assert (recording.unit, recording.samples[0, 0]) == (unit, first)


@pytest.mark.parametrize(
    ("name", "header", "delimiter"),
    [
        ("jnu/ib600_2.csv", 0, None),
        ("gearbox/Healthy/h30hz10.csv", 1, ","),
        ("formats/seu/Chipped_20_0.first24lines.csv", 16, None),
        ("formats/seu/test_dataset_30changed.csv", 16, None),
    ],
)
def test_real_tables_equal_numpy_and_state_no_rate(data, name, header, delimiter):
    expected = np.loadtxt(data / name, skiprows=header, delimiter=delimiter, ndmin=2).T
    assert_array_equal(read(data / name, "unknown").samples, expected)
    with pytest.raises(ValueError, match="no sample rate"):
        read(data / name)


def test_real_log_with_irregular_times_is_rejected(data):
    with pytest.raises(ValueError, match=r"with_comments\.lvm has a gap before line 31"):
        read(data / "formats/lvm/with_comments.lvm")


def test_unit_after_each_number_is_kept():
    text = "a\n" + make_lines(lambda i, x, y: f"{x} mg")
    assert read_text(text, 1000).unit == "mg"
