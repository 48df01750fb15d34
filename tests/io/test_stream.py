import io

import numpy as np
import pytest

from judder.io import stream

MODEL = ("a", "b"), ("g", "g")  # channel names and units


class ShortReadPipe(io.BytesIO):
    """A pipe whose reads return at most three bytes."""

    def read1(self, size):
        return super().read1(3)


def read_all(reader, content, *arguments):
    full_reads, short_reads = (
        np.hstack(list(reader(pipe_type(content), *arguments)))
        for pipe_type in (io.BytesIO, ShortReadPipe)
    )
    np.testing.assert_array_equal(full_reads, short_reads)
    return full_reads


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"1.5,2\n3,-4e0\n", ()),
        (b"\xef\xbb\xbf1.5\t2\t\r\n\r\n3\t-4", ()),
        (b"# logger 7\nx (m/s\xb2) y\n  1.5   2\r  3  -4\r", ()),
        (b'"1.5", "2",\n"3", "-4",\n', ()),
        (b"1,5;2\n3;-4\n", (None, ",")),
        (b"1.5|2\n3|-4\n", ()),
        (b"1.5 | 2|\n3 | -4|\n", ()),
        (b"1,5|2\n3|-4\n", (None, ",")),
        (b"time (s)|b|a\ns|g|mg\n0|2|1500\n1|-4|3000\n", (None, ".", *MODEL)),
        (b"b,a,|total|\n2,1.5,9\n-4,3,9\n", (None, ".", *MODEL)),
        (b"time (s),b (g),a (g)\n10:00:00,2,1.5\n10:00:01,-4,3\n", ("a,b",)),
        (b"0,1.5,2\n1,3,-4\n", ("1,2",)),
        (b"time (s),b (g),a (g)\n0,2,1.5\n1,-4,3\n", (None, ".", *MODEL)),
        (b"# b a\n2 1.5\n-4 3\n", (None, ".", *MODEL)),
        (b"# b,a\n# rate,12000\n2,1.5\n-4,3\n", (None, ".", *MODEL)),
        (b"b (g) a (g)\n2 1.5\n-4 3\n", (None, ".", *MODEL)),
        (b"Pump 7\nB;A\ng;g\n2;1.5\n-4;3\n", (None, ".", *MODEL)),
        (b"b,a\n2,1.5\n-4,3\n", ("b,a", ".", *MODEL)),
        (b"x,y\n1.5,2\n3,-4\n", ("x,y", ".", *MODEL)),
        (b"1.5,2\n3,-4\n", (None, ".", *MODEL)),
        (b"a (mg),b [g]\n1500,2\n3000,-4\n", (None, ".", *MODEL)),
        (b"a,b\ng,mg\n1.5,2000\n3,-4000\n", (None, ".", *MODEL)),
    ],
)
def test_text_stream_dialects_give_the_same_samples(content, options):
    assert read_all(stream.read_text_stream, content, 2, *options).tolist() == [[1.5, 3], [2, -4]]


@pytest.mark.parametrize(
    ("header", "channel", "message"),
    [
        (b"x,y", None, "has the columns x, y, but the model takes a, b"),
        (b"b,c", None, "but the model takes"),
        (b"b,c", "b,c", "but the model takes"),
        (b"a (mm/s),b (g)", None, "is in mm/s, which cannot be converted to g"),
    ],
)
def test_header_that_contradicts_the_model_is_rejected(header, channel, message):
    with pytest.raises(ValueError, match=message):
        read_all(stream.read_text_stream, header + b"\n1,2\n", 2, channel, ".", *MODEL)


def test_columns_of_each_stream_are_matched_by_name():
    content = b"pump1 b,pump1 a,pump2 a,pump2 b\n2,1,3,4\n"
    assert read_all(stream.read_text_stream, content, 4, None, ".", *MODEL).ravel().tolist() == [
        1,
        2,
        3,
        4,
    ]


def test_malformed_line_becomes_a_nan_frame():
    frames = read_all(stream.read_text_stream, b"1,2\n3\n4,x\n5,6,7\n8,\nnan,9\n", 2)
    assert frames.shape == (2, 6)
    assert np.isnan(frames).any(axis=0).tolist() == [False, True, True, True, True, True]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", " ", " , ", " | "])
def test_truncated_line_is_nan_even_if_it_has_the_selected_column(delimiter):
    lines = "1 2 3", "4 5", "6 7 ", "", "8 9 x", "1e1 0 0", "1 2 3 4"
    frames = read_all(
        stream.read_text_stream, "\n".join(lines).replace(" ", delimiter).encode(), 1, "0"
    )
    np.testing.assert_array_equal(frames, [[1, np.nan, np.nan, 8, 10, np.nan]])


def test_irregular_lines_keep_their_order():
    frames = read_all(
        stream.read_text_stream, b"\nx,y\n1 2\n3 4,\n5 6\n \ninf 7\n;\n8 9\n10;11", 2, "y,x"
    )
    np.testing.assert_array_equal(
        frames, [[2, 4, 6, 7, np.nan, 9, 11], [1, 3, 5, np.inf, np.nan, 8, 10]]
    )


@pytest.mark.parametrize("content", [b"1,7,9\n2,8,9\n", b"-1 7 1\n0 8 1", b"0:00,7,1\n0:01,8,1"])
def test_channel_index_is_not_matched_against_values_of_the_first_frame(content):
    assert read_all(stream.read_text_stream, content, 1, "1").tolist() == [[7, 8]]


def test_binary_frames_are_deinterleaved():
    samples = np.arange(-6, 6, dtype="<i2").reshape(4, 3)
    np.testing.assert_array_equal(
        read_all(stream.read_binary_stream, samples.tobytes(), "int16", 3), samples.T
    )
    with pytest.raises(ValueError, match="1 bytes into a frame of 6"):
        read_all(stream.read_binary_stream, samples.tobytes() + b"\0", "int16", 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"0.0,1.5\n0.1,2.5\n", "2 values a line.*--channel"),
        (b"words\n" * 200, "--format"),
        (np.random.default_rng(0).standard_normal(50_000).astype("f4").tobytes(), "--format"),
        (b"\0" * 3_000_000, "--format"),
    ],
    ids=["a time column", "prose", "raw floats", "no line ends"],
)
def test_stream_in_the_wrong_format_is_rejected(content, message):
    with pytest.raises(ValueError, match=message):
        list(stream.read_text_stream(io.BytesIO(content), 1))
