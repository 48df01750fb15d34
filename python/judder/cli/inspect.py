"""The `judder inspect` command."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from judder.cli import options, terminal


def run_inspect(
    paths: Annotated[list[Path], typer.Argument(help="Files, directories, manifests or models.")],
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    unit: options.Unit = None,
    decimal: options.Decimal = None,
    label_level: options.LabelLevel = None,
    json: options.Json = False,
) -> None:
    """Show how judder reads a recording, a data set or a model."""
    from judder._outcomes import Failure, call_or_fail
    from judder.backend.parallel import parallel_map
    from judder.cli.batch import Batch
    from judder.diagnosis.diagnoser import load
    from judder.signal import inspection

    def to_json(result: Any) -> Any:
        is_failure = isinstance(result, Failure)
        return {"path": result.path, "error": result.error} if is_failure else result

    def describe_model(path: Path) -> dict[str, Any] | None:
        return {"path": str(path), **load(path).describe()} if _is_model(path) else None

    batch = Batch(
        json=json,
        to_json=to_json,
        sample_rate=sample_rate,
        channel=channel,
        unit=unit,
        decimal=decimal,
        label_level=label_level,
    )
    for path in paths:
        if fields := call_or_fail(describe_model, path):
            if json or isinstance(fields, Failure):
                batch.add_result(fields)
            else:
                _print_fields(fields)
            continue
        dataset = batch.open_dataset(path)
        terminal.print_dataset_notes(dataset.notes, json=json)
        inspect_entry = partial(call_or_fail, inspection.inspect_entry)
        for result in parallel_map(inspect_entry, dataset.entries, description="Reading"):
            batch.add_result(result)
        if json:
            for skipped in dataset.skipped:
                terminal.print_json({"path": skipped.path, "skipped": skipped.reason})
        else:
            terminal.print_skipped(dataset.skipped)
    if (summaries := batch.successes) and not json:
        if len(summaries) == 1:
            _print_recording(summaries[0])
        else:
            _print_overview(summaries)
    batch.exit_command()


def _is_model(path: Path) -> bool:
    from judder.diagnosis.serialization import is_model_file

    return path.suffix.lower() == ".judder" or (path.is_file() and is_model_file(path))


def _print_fields(fields: dict[str, Any]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        items = value if isinstance(value, list) else [value]
        if text := ", ".join(_format_value(item) for item in items if item is not None):
            terminal.print_line(f"{name.replace('_', ' '):{width}}  {text}")


def _print_recording(summary: dict[str, Any]) -> None:
    fields = {name: summary[name] for name in ("path", "label", "samples")}
    fields["sample_rate"] = _format_sample_rate(summary)
    fields["duration"] = summary["duration"] and f"{summary['duration']:,.4g} s"
    _print_fields(fields | {f"{name} ": value for name, value in summary["metadata"].items()})
    terminal.print_line()
    header = "Index", "Channel", "Unit", "First", "Min", "Max", "Mean", "RMS"
    rows = [[k, *map(_format_value, row.values())] for k, row in enumerate(summary["channels"])]
    terminal.print_table(header, rows, right_aligned=header[3:])
    terminal.print_notes(summary["notes"])


def _print_overview(summaries: list[dict[str, Any]]) -> None:
    header = "File", "Label", "Channels", "Unit", "Sample rate", "Samples", "Seconds", "RMS"
    rows = [
        [
            summary["path"],
            summary["label"],
            ", ".join(c["name"] or str(index) for index, c in enumerate(summary["channels"])),
            ", ".join(dict.fromkeys(channel["unit"] or "" for channel in summary["channels"])),
            _format_sample_rate(summary),
            _format_value(summary["samples"]),
            summary["duration"] and f"{summary['duration']:,.2f}",
            f"{max(channel['rms'] for channel in summary['channels']):.3g}",
        ]
        for summary in summaries
    ]
    terminal.print_table(header, rows, right_aligned=header[4:])
    labels = Counter(summary["label"] or "no label" for summary in summaries)
    counts = ", ".join(f"{label} ({count})" for label, count in labels.items())
    terminal.print_line()
    terminal.print_line(f"{len(summaries):,} recordings: {counts}")
    if count := sum(summary["sample_rate"] is None for summary in summaries):
        terminal.print_line(f"{count:,} have no sample rate: other commands need --sample-rate.")


def _format_sample_rate(summary: dict[str, Any]) -> str:
    return f"{summary['sample_rate']:,.10g} Hz" if summary["sample_rate"] else "unknown"


def _format_value(value: object) -> str:
    format_spec = ",.6g" if isinstance(value, float) else "," if isinstance(value, int) else ""
    return "" if value is None else format(value, format_spec)
