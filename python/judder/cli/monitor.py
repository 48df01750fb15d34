"""The `judder monitor` command."""

import json
import sys
from enum import StrEnum
from io import BufferedIOBase
from typing import TYPE_CHECKING, Annotated, cast

import typer

from judder.cli import options, terminal

if TYPE_CHECKING:
    from judder.monitoring.reading import Reading


_encode_json = json.JSONEncoder(check_circular=False).encode


class StreamFormat(StrEnum):
    text = "text"
    int16 = "int16"
    int32 = "int32"
    float32 = "float32"
    float64 = "float64"


def run_monitor(
    model: options.ModelFile,
    sample_rate: Annotated[
        str, typer.Option(metavar="HZ", help="The stream's rate: a number, or 'unknown'.")
    ],
    unit: Annotated[
        str | None,
        typer.Option(
            "--unit", metavar="UNIT", help="The stream's unit, if not the header's or the model's."
        ),
    ] = None,
    format: Annotated[
        StreamFormat, typer.Option(help="A line per frame, or interleaved little-endian numbers.")
    ] = StreamFormat.text,
    scale: Annotated[
        float, typer.Option(metavar="FACTOR", help="The physical value of one count.")
    ] = 1,
    streams: Annotated[
        int, typer.Option(min=1, metavar="N", help="The number of machines in each frame.")
    ] = 1,
    channel: options.Channel = None,
    decimal: options.Decimal = None,
    rpm: Annotated[
        float | None, typer.Option("--rpm", metavar="RPM", help="The shaft speed, if it is steady.")
    ] = None,
    healthy: options.Healthy = None,
    pool: Annotated[int, typer.Option(metavar="N", help="Windows in each verdict.")] = 4,
    persistence: Annotated[
        int | None, typer.Option(metavar="N", help="Alarm at N unhealthy verdicts out of 3 N: 8.")
    ] = None,
    hysteresis: Annotated[
        int | None,
        typer.Option(metavar="N", help="Consecutive healthy verdicts to clear it: 16, or 2 s."),
    ] = None,
) -> None:
    """Monitor samples from standard input, and print a line of JSON for each window."""
    import numpy as np

    from judder.diagnosis.diagnoser import load
    from judder.io import stream
    from judder.monitoring.monitor import Monitor

    if not 1e-30 <= abs(scale) <= 1e30:
        raise ValueError(f"--scale must be from 1e-30 to 1e30 in magnitude, got {scale}.")
    if channel and format != StreamFormat.text:
        raise ValueError(f"--channel needs --format text, got {format}. Send only model channels.")
    diagnoser = load(model)
    monitor = Monitor(
        diagnoser,
        sample_rate=sample_rate,
        unit=unit,
        streams=streams,
        healthy=healthy,
        pool=pool,
        persistence=persistence,
        hysteresis=hysteresis,
    )
    if not monitor.healthy:
        terminal.print_error("every class raises the alarm. If one is healthy, pass --healthy.")
    input_spec, stdin = diagnoser.model.input_spec, cast(BufferedIOBase, sys.stdin.buffer)
    column_count = streams * input_spec.n_channels
    if format == StreamFormat.text:
        units = input_spec.units if unit is None and scale == 1 else None
        chunks = stream.read_text_stream(
            stdin, column_count, channel, decimal or ".", input_spec.channels, units
        )
    else:
        chunks = stream.read_binary_stream(stdin, format.value, column_count)
    if scale != 1:
        chunks = (np.float32(scale) * chunk for chunk in chunks)
    chunks = (chunk.reshape(streams, input_spec.n_channels, chunk.shape[1]) for chunk in chunks)
    reading_count = sum(_print_readings(monitor.push(chunk, rpm=rpm)) for chunk in chunks)
    if reading_count + _print_readings(monitor.finish()) == 0:
        raise ValueError("The stream ended before one window was full. Send more samples.")


def _print_readings(readings: "list[Reading]") -> int:
    """Print `readings` as JSON Lines in a single write, and return their count."""
    if readings:
        print("\n".join(_encode_json(reading._asdict()) for reading in readings), flush=True)
    return len(readings)
