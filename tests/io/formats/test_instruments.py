"""Exports written here to the layouts of oscilloscopes, loggers, spreadsheets and MATLAB."""

from datetime import datetime, timedelta
from io import BytesIO, StringIO

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from judder import read

X, Y = np.random.default_rng(0).normal(size=(2, 2500)).round(4)
TEKTRONIX = ["Record Length,2500,", "Sample Interval,4e-05,", "Source,CH1,", *[",,"] * 2500]


def make_rows(form):
    return "".join(form(i, x, y) + "\n" for i, (x, y) in enumerate(zip(X, Y, strict=True)))


def format_timestamp(seconds, form="%Y-%m-%d %H:%M:%S.%f"):
    return (datetime(2024, 3, 4, 12, 59, 59) + timedelta(seconds=seconds)).strftime(form)


# Each has the signals X and Y: its text, then its rate, its channels and its unit.
EXPORTS = {
    "Tektronix, settings to the left": (
        make_rows(lambda i, x, y: f"{TEKTRONIX[i]},{i * 4e-5 - 0.05:17.12f},{x:9},{y:9},"),
        (25_000, None, None),
    ),
    "Tektronix, a unit for each channel": (
        "Sample Interval,4e-05,\nVertical Units,V,mV\nVertical Scale,0.5,0.2\nTIME,CH1,CH2\n"
        + make_rows(lambda i, x, y: f"{i * 4e-5 - 0.05:.4e},{x},{y}"),
        (25_000, ("CH1", "CH2"), ("V", "mV")),
    ),
    "Rigol": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-6.0e-03,1.0e-05\n"
        + make_rows(lambda i, x, y: f"{i},{x:e},{y:e},"),
        (100_000, ("CH1", "CH2"), "V"),
    ),
    "Keysight": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + make_rows(lambda i, x, y: f"{i / 5e4:+E},{x:+E},{y:+E}"),
        (50_000, None, "V"),
    ),
    "Yokogawa": (
        '"VUnit","V","V"\n"SampleRate",50000.0,50000.0\n"HOffset",0.0,0.0\n"HUnit","s","s"\n'
        + make_rows(lambda i, x, y: f" ,{x:E},{y:E}"),
        (50_000, None, "V"),
    ),
    "Campbell": (
        '"TOA5","Station","CR6"\n"TIMESTAMP","RECORD","a","b"\n"TS","RN","g","g"\n'
        '"","","Smp","Smp"\n'
        + make_rows(
            lambda i, x, y: f'"{format_timestamp(i / 200).rstrip("0").rstrip(".")}",{i},{x},{y}'
        ),
        (200, ("a", "b"), "g"),
    ),
    "a column of events, and a clock that passes 1 PM": (
        "Sample,Date/Time,a (V),b (V),Events\n"
        + make_rows(
            lambda i, x, y: (
                f"{i},{format_timestamp(i / 1e3, '%x %I:%M:%S.%f %p')},{x},{y}" + ",go" * (not i)
            )
        ),
        (1000, ("a", "b"), "V"),
    ),
    "whole seconds": (
        "Time,a,b\n"
        + make_rows(lambda i, x, y: f"{format_timestamp(i / 1000, '%H:%M:%S')},{x},{y}"),
        (1000, ("a", "b"), None),
    ),
    "Excel's mm:ss.0, past the hour": (
        "Time,a,b\n"
        + make_rows(lambda i, x, y: f"{format_timestamp(i / 1000, '%M:%S.%f')[:-5]},{x},{y}"),
        (1000, ("a", "b"), None),
    ),
    "Excel in French, with figures beside and below": (
        "Durée (s);a (m/s²);b (m/s²);;;\n"
        + make_rows(lambda i, x, y: f"{i / 5e3};{x};{y};;{'Max;3.1' if i < 2 else ';'}").replace(
            ".", ","
        )
        + "Total;0,1;0,3;;;\n",
        (5000, ("a", "b"), "m/s²"),
    ),
    "a phone, in nanoseconds since 1970": (
        "time,a,b\n" + make_rows(lambda i, x, y: f"{1709546400 * 10**9 + i * 2_500_000},{x},{y}"),
        (400, ("a", "b"), None),
    ),
    "Arduino": (
        "millis,a,b\n" + make_rows(lambda i, x, y: f"{5000 + 2 * i},{x},{y}"),
        (500, ("a", "b"), None),
    ),
    "a full scale named FS": (
        "Sensor: A1, FS: 16 g, ODR: 1600 Hz\na,b\n-,-\n" + make_rows(lambda i, x, y: f"{x},{y}"),
        (1600, ("a", "b"), None),
    ),
    "settings in a table of their own": (
        "SampleRate,RPM\n12000,1772\n\na,b\n" + make_rows(lambda i, x, y: f"{x},{y}"),
        (12_000, ("a", "b"), None),
    ),
    "sensors named like a rate and a counter": (
        "sensor_id,t,SR,ID,speed\n" + make_rows(lambda i, x, y: f"7,{i / 1000},{x},{y},{30 + x}"),
        (1000, ("SR", "ID"), None),
    ),
    "hour, minute, second and microsecond": (
        make_rows(
            lambda i, x, y: f"9,39,{12 + (i > 1280)},{(950_000 + i * 39.0625) % 1e6:.0f},{x},{y}"
        ),
        (None, None, None),
    ),
    "LabVIEW, a time column for each channel": (
        "LabVIEW Measurement,\nY_Unit_Label,g,,,\nDelta_X,0.000039,,0.000039,\n"
        "***End_of_Header***,,,,\nX_Value,a,X_Value,b,Comment\n"
        + make_rows(lambda i, x, y: f"{i / 25600:.6f},{x},{i / 25600:.6f},{y}"),
        (25_600, ("a", "b"), ("g", None)),
    ),
    "MATLAB, a timetable": (
        "Time,a,b\n" + make_rows(lambda i, x, y: f"{i / 1000:g} sec,{x},{y}"),
        (1000, ("a", "b"), None),
    ),
    "MATLAB, a channel a line": (
        "fs = 8000\n" + "\n".join(",".join(map(str, row)) for row in (X, Y)),
        (8000, None, None),
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_instrument_export_gives_only_its_signals(name):
    text, expected = EXPORTS[name]
    recording = read(BytesIO(text.encode("cp1252")), None if expected[0] else "unknown")
    assert_array_equal(recording.samples, [X, Y])
    assert (recording.sample_rate, recording.channels, recording.unit) == expected


@pytest.mark.parametrize(
    ("header", "form", "cause"),
    [
        ("t,axis,value", lambda i, x, y: f"{i // 3 / 1e3},{'xyz'[i % 3]},{x}", "x, y, z in turn"),
        ("t1,x,t2,y", lambda i, x, y: f"{i / 1e3},{x},{i / 2e3},{y}", r"x \(1,000 Hz\), y \(2,000"),
        ("n,x", lambda i, x, y: f"{i + 50 * (i > 99)},{x}", "line 102: .* from 99 to 150"),
        (
            "",
            lambda i, x, y: f"{format_timestamp(i / 250, '%X.%f')} -> {x},{y}",
            "column 1. Save it",
        ),
        ("x", lambda i, x, y: "OVER" if i > 2099 else f"{x}", "'OVER'.* line 2102"),
        ("mean,rms,kurtosis", lambda i, x, y: f"{x},{y},{x}", "no time signal, only mean"),
        ("Date,mm/s", lambda i, x, y: f"{format_timestamp(600 * i)},{x}", "only a trend"),
        ("CPM,in/s", lambda i, x, y: f"{i * 37.5},{x}", "a spectrum"),
        ("Time (x10^-3 s),x", lambda i, x, y: f"{i / 100},{x}", "--sample-rate"),
    ],
)
def test_ambiguous_export_is_rejected(header, form, cause):
    with pytest.raises(ValueError, match=cause):
        read(StringIO(f"{header}\n{make_rows(form)}"))


@pytest.mark.parametrize(
    "line", ["Date,2024-03-04", "Time,10:00:00", "Speed,1772 rpm", "Label,worn", "Site,North"]
)
def test_setting_above_an_untitled_table_drops_no_channel(line):
    recording = read(StringIO(f"{line}\n" + make_rows(lambda i, x, y: f"{x},{y}")), 1000)
    assert_array_equal(recording.samples, [X, Y])


def test_channel_takes_the_rate_of_its_own_time_column():
    text = "t1,x,t2,y\n" + make_rows(lambda i, x, y: f"{i / 1000},{x},{i / 2000},{y}")
    assert [read(StringIO(text), channel=name).sample_rate for name in "xy"] == [1000, 2000]
